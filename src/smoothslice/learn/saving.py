"""A fitted adapter as a file."""

import os
from typing import Any, NamedTuple

import numpy as np
import torch

from smoothslice.arrays.namespace import Array
from smoothslice.files import container
from smoothslice.learn.accounting import Spent
from smoothslice.learn.descent import seeded
from smoothslice.learn.inputs import Layout
from smoothslice.learn.networks import Model, build_model
from smoothslice.learn.storage import require_kind, restore, to_arrays
from smoothslice.privacy.guarantee import Guarantee

_CODE = "<code>"  # stands for a parameter that a file cannot hold


class Fitted(NamedTuple):
    model: Model
    layout: Layout
    classes: Array
    features: int
    losses: list[float]
    privacy: Spent | Guarantee | None


def as_json(parameters: dict[str, Any]) -> dict[str, Any]:
    """Without `device` and `progress`, which belong to a machine and not to a model."""
    plain = {
        name: value.item() if isinstance(value, np.generic) else value for name, value in parameters.items()
    }
    return {
        name: value if isinstance(value, str | int | float | None) else _CODE
        for name, value in plain.items()
        if name not in ("device", "progress")
    }


def write(path: str | os.PathLike[str], parameters: dict[str, Any], fitted: Fitted) -> None:
    layout, classes = fitted.layout, fitted.classes
    labels = (classes.astype(np.int64) if classes.dtype.kind in "mM" else classes).tolist()
    labels = [label.item() if isinstance(label, np.generic) else label for label in labels]
    if classes.dtype.kind == "S":
        labels = [label.decode("latin-1") for label in labels]
    if odd := [label for label in labels if not isinstance(label, str | int | float)]:
        raise TypeError(f"labels of type {type(odd[0]).__name__} cannot be saved; fit with text or numbers")
    settings = {
        "parameters": as_json(parameters),
        "classes": {"labels": labels, "dtype": classes.dtype.str},
        "layout": {"shape": layout.shape, "names": layout.names, "channel_axis": layout.channel_axis},
        "privacy": fitted.privacy and fitted.privacy._asdict(),
    }
    arrays = {"centre": layout.centre, "gain": layout.gain, "losses": np.array(fitted.losses)}
    arrays |= to_arrays("network.", fitted.model.state_dict())
    container.write(path, container.Contents("model", settings, arrays))


def read(path: str | os.PathLike[str], given: dict[str, Any]) -> tuple[dict[str, Any], Fitted]:
    """The estimator's parameters, of which those `given` replace the saved, and what it had learned."""
    with container.reading(path) as contents:
        require_kind(contents, "model")
        settings = contents.settings
        parameters = (
            settings["parameters"] | ({"rng": None} if settings["parameters"]["rng"] == _CODE else {}) | given
        )
        if needed := [
            name for name in ("encoder", "classifier") if parameters[name] is not None and name not in given
        ]:
            raise ValueError(f"it was fitted with your own {' and '.join(needed)}; pass that to load again")
        labels, dtype = settings["classes"]["labels"], np.dtype(settings["classes"]["dtype"])
        classes = np.array(
            [label.encode("latin-1") for label in labels] if dtype.kind == "S" else labels, dtype
        )
        scaling = {name: contents.array(name, None) for name in ("centre", "gain")}
        layout = Layout(**settings["layout"] | scaling | {"shape": tuple(settings["layout"]["shape"])})
        with seeded(torch.device("cpu"), 0):
            model, features = build_model(parameters, layout, len(classes))
        restore(model, contents.arrays)
        privacy = settings["privacy"]
        privacy = privacy and (Guarantee.from_settings(privacy) if "mu" in privacy else Spent(**privacy))
        losses = contents.arrays["losses"].tolist()
        return parameters, Fitted(model.eval(), layout, classes, features, losses, privacy)
