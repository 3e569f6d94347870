"""A safetensors file whose one metadata entry is JSON: a version, a kind, and that kind's settings."""

import contextlib
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from smoothslice.arrays.namespace import Array
from smoothslice.files.atomic import replacing

VERSION = 1
MOST_BYTES = 2**31
_ENTRY = "smoothslice"
_MARK = b'{"__metadata__":{"' + _ENTRY.encode()


class Contents(NamedTuple):
    kind: str
    settings: dict[str, Any]
    arrays: dict[str, Array]

    def array(self, name: str, *shape: int | None) -> Array:
        """The finite array of that name and shape, in which None stands for any length but zero."""
        found = self.arrays[name]
        lengths = zip(found.shape, shape, strict=True)
        if not all(n == wanted if wanted is not None else n > 0 for n, wanted in lengths):
            raise ValueError(f"its {name} have the wrong shape")
        if found.dtype not in (np.float64, np.int64) or not np.isfinite(found).all():
            raise ValueError(f"its {name} are not finite numbers")
        return found


def write(path: str | os.PathLike[str], contents: Contents) -> None:
    from safetensors.numpy import save

    if sum(array.nbytes for array in contents.arrays.values()) > MOST_BYTES - 2**27:
        raise ValueError(f"cannot write {path}: it would pass the limit of {MOST_BYTES // 2**30} GiB")
    if contents.kind != "ledger" and kind_of(Path(path)) == "ledger":
        raise ValueError(f"cannot write {path}: it is a ledger, whose charges would be lost")
    header = json.dumps({"version": VERSION, "kind": contents.kind, "settings": contents.settings})
    arrays = {name: np.ascontiguousarray(array) for name, array in contents.arrays.items()}
    with replacing(Path(path)) as draft:
        draft.write_bytes(save(arrays, {_ENTRY: header}))


def is_ours(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(8 + len(_MARK))
    return len(start) > 12 and b"\0" in start[:8] and _MARK.startswith(start[8:])


def require_other(path: Path) -> None:
    """Before a report or a table takes the place of `path`."""
    if kind := kind_of(path):
        raise ValueError(f"cannot write {path}: it holds a {kind}, which would be lost")


def kind_of(path: Path) -> str | None:
    """From the first bytes alone. None if it is not one of our files."""
    if not is_ours(path):
        return None
    with path.open("rb") as file:
        found = re.search(rb"kind\W+([a-z ]+)", file.read(256))
    return found[1].decode() if found else None


@contextlib.contextmanager
def reading(path: str | os.PathLike[str]) -> Iterator[Contents]:
    """The contents. Whatever goes wrong in making sense of them becomes a ValueError that names the file."""
    from safetensors import SafetensorError, safe_open

    path = Path(path)
    try:
        if path.stat().st_size > MOST_BYTES:
            raise ValueError(f"it is larger than the limit of {MOST_BYTES // 2**30} GiB")
        if not is_ours(path):
            raise ValueError("it is not a file that smoothslice wrote")
        with safe_open(path, "numpy") as file:
            header = json.loads(file.metadata()[_ENTRY])
            if header["version"] > VERSION:
                raise ValueError(
                    f"it is in format {header['version']}, newer than the {VERSION} that this version "
                    "reads; upgrade smoothslice"
                )
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        yield Contents(header["kind"], header["settings"], arrays)
    except (OSError, ValueError) as error:
        raise ValueError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
    except (
        SafetensorError,
        LookupError,
        TypeError,
        AttributeError,
        ArithmeticError,
        RecursionError,
    ) as error:
        raise ValueError(f"cannot read {path}: it is truncated or damaged ({error})") from None
