"""Writing a set of files into a folder, all or none."""

import os
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

from triplet_pald.errors import InputError

TABLE_FORMATS = ("csv", "tsv", "xlsx", "json", "jsonl", "parquet", "npy", "csv.gz")
PICTURE_FORMATS = ("png", "svg", "pdf")

Writer = Callable[[Path], object]
_RECORD = ".triplet-pald-files"
"""Lists the files that were saved here, to tell them from the user's own."""


def save_files(folder: str | os.PathLike[str], writers: Mapping[str, Writer | None]) -> list[Path]:
    """Write every file aside, then move them in. A name without a writer clears an earlier save's file."""
    folder = Path(folder).expanduser()
    written = {name: write for name, write in writers.items() if write}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        record = folder / _RECORD
        ours = set(record.read_text(encoding="utf-8").split()) if record.exists() else set()
        for name in written:
            if (folder / name).is_dir() or ((folder / name).exists() and name not in ours):
                raise InputError(
                    f"{folder / name} is not from an earlier result, and would be overwritten. Move it, or "
                    "save to another folder."
                )
        with tempfile.TemporaryDirectory(prefix=".saving-", dir=folder) as aside:
            for name, write in written.items():
                write(Path(aside, name))
            cleared = (ours & set(writers)) - set(written)
            Path(aside, _RECORD).write_text(
                "\n".join(sorted((ours - cleared) | set(written))), encoding="utf-8"
            )
            for name in [_RECORD, *written]:
                Path(aside, name).replace(folder / name)
            for name in cleared:
                (folder / name).unlink(missing_ok=True)
    except FileExistsError as error:
        raise InputError(f"Cannot save to {folder}: it is a file, not a folder.") from error
    except OSError as error:
        raise InputError(f"Cannot save to {folder}: {error.strerror or error}.") from error
    return [folder / name for name in written]
