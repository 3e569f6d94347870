"""Networks and checkpoints in the library's file format, which holds numbers and JSON but never code."""

import contextlib
import hashlib
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from filelock import FileLock, Timeout
from torch import nn

from smoothslice.arrays.namespace import Array
from smoothslice.files import container
from smoothslice.files.atomic import check_destination
from smoothslice.learn.descent import Descent


def to_arrays(prefix: str, state: dict[str, Any]) -> dict[str, Array]:
    widened = {name: t.float() if t.dtype == torch.bfloat16 else t for name, t in state.items()}  # for NumPy
    return {prefix + name: tensor.numpy(force=True) for name, tensor in widened.items()}


def from_arrays(prefix: str, arrays: dict[str, Array]) -> dict[str, torch.Tensor]:
    return {
        name.removeprefix(prefix): torch.tensor(a) for name, a in arrays.items() if name.startswith(prefix)
    }


def restore(network: nn.Module, arrays: dict[str, Array]) -> None:
    state = from_arrays("network.", arrays)
    if not all(state[name].isfinite().all() for name, _ in network.named_parameters() if name in state):
        raise ValueError("its weights are not finite numbers")
    try:
        network.load_state_dict(state)
    except RuntimeError as error:
        raise ValueError(f"its weights do not fit the networks ({' '.join(str(error).split())})") from None


def require_kind(contents: container.Contents, kind: str) -> None:
    if contents.kind != kind:
        raise ValueError(f"it holds a {contents.kind}, not a {kind}")


def fingerprint(*arrays: Array) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def new_run_name() -> str:
    return f"training run {secrets.token_hex(8)}"


class Checkpoint:
    """The state of one run, which `identity` tells from any other: it maps names to JSON values."""

    def __init__(self, path: Path, identity: dict[str, Any], objective: nn.Module, descent: Descent) -> None:
        check_destination(path)
        self.path, self.identity, self.objective, self.descent = path, identity, objective, descent
        self.run = new_run_name()

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        """Two processes would each take the same private steps."""
        lock = FileLock(f"{self.path.resolve()}.lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise ValueError(f"another run is using the checkpoint {self.path}") from None
        try:
            yield
        finally:
            lock.release()

    def write(self, next_step: int) -> None:
        arrays = to_arrays("network.", self.objective.state_dict())
        for index, moments in self.descent.optimiser.state_dict()["state"].items():
            arrays |= to_arrays(f"optimiser.{index}.", moments)
        arrays["losses"] = np.array(self.descent.losses)
        settings = {
            "identity": self.identity,
            "next_step": next_step,
            "seed": self.descent.seed,
            "run": self.run,
        }
        container.write(self.path, container.Contents("checkpoint", settings, arrays))

    def resume(self) -> int:
        """Restore the run from the file, and return the step to take next."""
        with container.reading(self.path) as contents:
            require_kind(contents, "checkpoint")
            saved, optimiser = contents.settings["identity"], self.descent.optimiser
            if changed := [name for name, value in self.identity.items() if saved.get(name) != value]:
                raise ValueError(f"it is from a run with another {', '.join(changed)}; use a new checkpoint")
            restore(self.objective, contents.arrays)
            state = {}
            for index in range(len(self.descent.parameters())):
                if moments := from_arrays(f"optimiser.{index}.", contents.arrays):
                    state[index] = {**moments, "step": moments["step"].reshape(())}
            optimiser.load_state_dict({**optimiser.state_dict(), "state": state})
            self.run = str(contents.settings["run"])
            self.descent.seed = int(contents.settings["seed"])
            self.descent.losses = contents.arrays["losses"].tolist()
            return int(contents.settings["next_step"])
