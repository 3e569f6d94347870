"""Files that appear whole or not at all."""

import contextlib
import os
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path


def check_destination(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse before the work what could not be written afterwards, or should not be."""
    if not path.parent.is_dir():
        raise ValueError(f"cannot write {path}: there is no such folder")
    if path.exists() and not path.is_file():
        raise ValueError(f"cannot write {path}: it is a folder or a device")
    if not os.access(path.parent, os.W_OK):
        raise ValueError(f"cannot write {path}: its folder is read-only")
    if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
        raise ValueError(f"cannot write {path}: it is one of the inputs")


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft to write, which takes the place of `path` once it is safely on disk."""
    check_destination(path)
    target = path.resolve()  # a link keeps pointing at the file
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".smoothslice-") as folder:
            draft = Path(folder, path.name)
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            os.replace(draft, target)
        if os.name == "posix":  # the new name must outlast a power cut too
            entry = os.open(target.parent, os.O_RDONLY)
            try:
                os.fsync(entry)
            finally:
                os.close(entry)
    except OSError as error:
        raise ValueError(f"cannot write {path}: {error.strerror or error}") from None
