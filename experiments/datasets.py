"""The public data sets, read from a folder of .npz files. experiments/README.md credits their authors."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

OFFICE = ("amazon", "webcam", "dslr")
OFFICE_PAIRS = [f"{source}-{target}" for source in OFFICE for target in OFFICE if source != target]
DIGIT_PAIRS = ["usps-mnist", "mnist-usps"]


class Task(NamedTuple):
    x_source: np.ndarray
    y_source: np.ndarray
    x_target: np.ndarray
    x_test: np.ndarray
    y_test: np.ndarray


def digits(folder: Path, name: str, part: str) -> tuple[np.ndarray, np.ndarray]:
    """Images in [0, 1], resized whole to 28 x 28."""
    with np.load(folder / f"{name}.npz") as file:
        images = torch.from_numpy(file[f"x_{part}"])[:, None] / 255
        return torch.nn.functional.interpolate(images, 28, mode="bilinear")[:, 0].numpy(), file[f"y_{part}"]


def load_task(folder: Path, pair: str) -> Task:
    """Digits adapt on the target's training images and score on its test images. Office-31 has no split."""
    source, target = pair.split("-")
    if pair in DIGIT_PAIRS:
        x_target, _ = digits(folder, target, "train")
        return Task(*digits(folder, source, "train"), x_target, *digits(folder, target, "test"))
    with np.load(folder / "office31.npz") as file:
        x_source, x_target = (file[f"x_{name}"].astype(np.float32) for name in (source, target))
        return Task(x_source, file[f"y_{source}"], x_target, x_target, file[f"y_{target}"])
