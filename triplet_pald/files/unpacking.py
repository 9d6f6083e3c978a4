"""The bytes of a file, a folder or a zip, unpacked within limits."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from triplet_pald.disk.live_databases import is_live_database
from triplet_pald.disk.plain_files import FilePath, read_plain
from triplet_pald.errors import InputError

MAX_BYTES = 4 << 30
MAX_FILES = 100_000
MAX_SWELLING = 200
_FREE_BYTES = 64 << 20
"""Any file may swell to this, however small it is."""
_STEP = 8 << 20
_CLUTTER = ("__MACOSX", "Thumbs.db", "desktop.ini")
_COMPRESSIONS: dict[bytes, Any] = {rb"\x1f\x8b": gzip, rb"BZh\d1AY&SY": bz2, rb"\xfd7zXZ\0": lzma}


class File(NamedTuple):
    """`name` is a file's path within its folder or zip, and `place` is what messages call it."""

    name: str
    place: str
    data: bytes

    @property
    def suffix(self) -> str:
        return PurePosixPath(re.sub(r"\.(gz|bz2|xz)\Z", "", self.name.lower())).suffix

    def text(self, encoding: str | None = None) -> str:
        try:
            return self.data.decode(encoding or "utf-8").removeprefix("\ufeff")
        except LookupError as error:
            raise InputError(f"There is no encoding called {encoding!r}.") from error
        except UnicodeDecodeError as error:
            line = self.data.count(b"\n", 0, error.start) + 1
            raise InputError(
                f"{self.place}, line {line}: this is not {encoding or 'UTF-8'} text. Save it as UTF-8, or "
                "name its encoding, as in --encoding cp1252 or --encoding utf-16."
            ) from error


def unpack(location: FilePath) -> list[File]:
    """The file itself, or those in a folder or zip, by name. Hidden files and open studies are left out."""
    path = Path(location).expanduser()
    with explaining(str(location)):
        if path.is_dir():
            return _folder(path)
        file = _decompressed(plain_file(path, path.name, str(location)))
        if not file.data.startswith((b"PK\x03\x04", b"PK\x05\x06")) or file.suffix == ".npz":
            return [file]
        with open_zip(file) as bundle:
            is_document = {"[Content_Types].xml", "mimetype"} & set(bundle.namelist())
            return [file] if is_document else _members(bundle, file.place)


def plain_file(path: Path, name: str, place: str) -> File:
    """One file as it is stored."""
    with explaining(place):
        before = path.stat()
        limit_size(place, before.st_size)
        data = read_plain(path)
        if path.is_file() and path.stat().st_size != before.st_size:
            raise InputError(f"{place} changed while it was being read. Try again once it is whole.")
    return File(name, place, data)


def open_zip(file: File) -> zipfile.ZipFile:
    """Checks the sizes that the zip declares, past which `zipfile` does not inflate."""
    bundle = zipfile.ZipFile(io.BytesIO(file.data))
    members = bundle.infolist()
    limit_size(file.place, sum(member.file_size for member in members), len(members), len(file.data))
    for member in members:
        if member.flag_bits & 1 or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError(f"{file.place} has a password or an unusual compression. Unpack it first.")
    return bundle


@contextmanager
def explaining(place: str) -> Iterator[None]:
    """Turn the failures of reading a file into a message."""
    try:
        yield
    except FileNotFoundError as error:
        raise InputError(f"There is no file {place}.") from error
    except (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile, zipfile.BadZipFile) as error:
        raise InputError(f"{place} is damaged or was cut short: {error}") from error
    except OSError as error:
        raise InputError(f"{place} cannot be read: {error.strerror or error}.") from error


def _folder(folder: Path) -> list[File]:
    found = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}
    paths = {
        name: path
        for name, path in sorted(found.items())
        if not _is_clutter(name) and not is_live_database(path)
    }
    limit_size(str(folder), sum(path.stat().st_size for path in paths.values()), len(paths))
    return [_decompressed(plain_file(path, name, str(path))) for name, path in paths.items()]


def _members(bundle: zipfile.ZipFile, place: str) -> list[File]:
    files: list[File] = []
    total, packed = 0, sum(member.compress_size for member in bundle.infolist())
    for member in sorted(bundle.infolist(), key=lambda member: member.filename):
        name = member.filename.replace("\\", "/")
        if not name.endswith("/") and not _is_clutter(name):
            with bundle.open(member) as stream:
                files.append(_decompressed(File(name, f"{name} in {place}", stream.read(member.file_size))))
            total += len(files[-1].data)
            limit_size(place, total, packed=packed)
    return files


def _is_clutter(name: str) -> bool:
    return any(part.startswith((".", "~$")) or part in _CLUTTER for part in PurePosixPath(name).parts)


def _decompressed(file: File) -> File:
    for mark, compression in _COMPRESSIONS.items():
        if re.match(mark, file.data):
            packed, plain = io.BytesIO(file.data), io.BytesIO()
            with compression.open(packed) as stream:
                while plain.write(stream.read(_STEP)):
                    limit_size(file.place, plain.tell(), packed=packed.tell())
            return file._replace(data=plain.getvalue())
    return file


def limit_size(place: str, size: int, files: int = 1, packed: int | None = None) -> None:
    if packed is not None and size > _FREE_BYTES + MAX_SWELLING * packed:
        raise InputError(
            f"{place} swells past the limit of {_FREE_BYTES >> 20} MB plus {MAX_SWELLING} times its "
            "compressed size. If you trust it, unpack it first."
        )
    if size > MAX_BYTES or files > MAX_FILES:
        raise InputError(
            f"{place} is past the limit of {MAX_BYTES >> 30} GB and {MAX_FILES:,} files. Split it."
        )
