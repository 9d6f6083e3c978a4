"""Files that appear whole or not at all."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from triplet_pald.errors import InputError
from triplet_pald.formats.files import FilePath


@contextmanager
def replacing(path: FilePath) -> Iterator[IO[bytes]]:
    """A stream that takes the file's place once it is complete."""
    target = Path(path).expanduser()
    draft = target.parent / f".{secrets.token_hex(6)}.part"
    try:
        try:
            with draft.open("xb") as stream:
                yield stream
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror or error}.") from error
