"""Every public function at one size and at ten times it, and every command. An argument picks rows."""

import re
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from harness import command, medians, row, table
from PIL import Image

import smoothslice as ss
from smoothslice.learn import DomainAdapter

RNG = np.random.default_rng(11)
EXAMPLES = Path(__file__).parents[1] / "examples"
BUDGET = {"epsilon": 1, "delta": 1e-6}


def rows(count, dim=17):
    return RNG.standard_normal((count, dim), np.float32)


def pair(function, **options):
    return lambda count: partial(function, rows(count), 1.1 * rows(count), **options)


def bumps(cells, count=2):
    side = np.linspace(-1, 1, round(cells**0.5))
    centres = (-0.4, 0.1), (0.3, 0.4), (0.2, -0.3)
    return [np.exp(-20 * ((side[:, None] - a) ** 2 + (side - b) ** 2)) for a, b in centres[:count]]


def picture(pixels):
    return RNG.integers(256, size=(pixels // 500, 500, 3), dtype=np.uint8) // np.uint8([1, 2, 3])


def adapt(count):
    x = rows(count)
    return partial(DomainAdapter(progress=False).fit, x, x[:, 0] > 0, 1.1 * rows(count))


def mean_gap(s, t, s_weights, t_weights):
    return ((s * s_weights).sum(1) - (t * t_weights).sum(1)) ** 2


# Each job's smaller size, the power of that size in its work, and what makes its call.
JOBS = {
    "sliced_wasserstein": (30_000, 1, pair(ss.sliced_wasserstein)),
    "sliced_wasserstein, sigma 0.01": (30_000, 1, pair(ss.sliced_wasserstein, sigma=0.01)),
    "sliced_mmd": (30_000, 1, pair(ss.sliced_mmd)),
    "sliced_sinkhorn": (10_000, 1, pair(ss.sliced_sinkhorn)),
    "sliced_divergence": (10_000, 1, pair(ss.sliced_divergence, base=mean_gap, sigma=1)),
    "max_sliced_wasserstein": (3000, 1, pair(ss.max_sliced_wasserstein, rng=0)),
    "flow": (3000, 1, pair(ss.flow, steps=10)),
    "random_directions": (10_000, 1, lambda n: partial(ss.random_directions, n, 100)),
    "sketch": (100_000, 1, lambda n: partial(ss.sketch, rows(n), sigma=0.5)),
    "sketch_table": (100_000, 1, lambda n: partial(ss.sketch_table, rows(n), progress=False)),
    "compare": (30_000, 1, pair(ss.compare, progress=False)),
    "privacy.release": (
        100_000,
        1,
        lambda n: partial(ss.privacy.release, rows(n), center=0, radius=5, sigma=0.5, **BUDGET),
    ),
    "privacy.release_projections": (
        300,
        1,
        lambda n: partial(ss.privacy.release_projections, rows(n), clip_norm=5, directions=16, **BUDGET),
    ),
    "release_table": (
        100_000,
        1,
        lambda n: partial(ss.release_table, rows(n), public=rows(500), progress=False, **BUDGET),
    ),
    "DomainAdapter.fit": (8000, 1, adapt),
    "sinkhorn": (1000, 2, pair(ss.sinkhorn)),
    "sinkhorn_divergence": (1000, 2, pair(ss.sinkhorn_divergence)),
    "sinkhorn_from_cost": (500, 2, lambda n: partial(ss.sinkhorn_from_cost, abs(rows(n, n)), reg=0.05)),
    "mmd": (1000, 2, pair(ss.mmd)),
    "barycenter": (100, 2, lambda n: partial(ss.barycenter, [rows(n, 2), rows(n, 2) ** 2])),
    "grid_sinkhorn": (4000, 1.5, lambda n: partial(ss.grid_sinkhorn, *bumps(n), reg=0.003)),
    "grid_sinkhorn_divergence": (
        4000,
        1.5,
        lambda n: partial(ss.grid_sinkhorn_divergence, *bumps(n), reg=0.003),
    ),
    "grid_barycenter": (4000, 1.5, lambda n: partial(ss.grid_barycenter, bumps(n, 3), reg=0.003)),
    "transfer_colors": (
        1_000_000,
        1,
        lambda n: partial(ss.transfer_colors, picture(n), picture(n)[..., ::-1]),
    ),
}


def functions(only):
    table("Function", "Rows or cells", "ms", "At ten times that, ms", "Growth", "Growth of the job")
    for name, (size, power, make) in JOBS.items():
        if re.search(only, name):
            small, large = medians([make(size), make(10 * size)])
            row(f"`{name}`", size, 1e3 * small, 1e3 * large, large / small, 10**power)


def commands(only, folder):
    benign, malignant, images = EXAMPLES / "benign.csv", EXAMPLES / "malignant.csv", []
    for k, bump in enumerate(bumps(256**2)):
        images.append(folder / f"{k}.png")
        Image.fromarray(np.uint8(255 * bump)).convert("RGB").save(images[-1])
    header, *lines = benign.read_text().splitlines()
    labelled = [f"{header},large", *(f"{line},{float(line.split(',')[0]) > 12}" for line in lines)]
    (folder / "labelled.csv").write_text("\n".join(labelled))
    budget = "--epsilon", 1, "--delta", 1e-6
    runs = {
        "--help": ["--help"],
        "compare": ["compare", benign, malignant],
        "compare --report": ["compare", benign, malignant, "--report", folder / "out.html"],
        "sketch": ["sketch", benign, "-o", folder / "sketch"],
        "compare SKETCH": ["compare", folder / "sketch", malignant],
        "release": ["release", benign, "--public", malignant, *budget, "-o", folder / "release"],
        "compare RELEASE": ["compare", folder / "release", malignant],
        "adapt": ["adapt", folder / "labelled.csv", malignant, "--label", "large", "-o", folder / "out.csv"],
        "recolor": ["recolor", *images, "-o", folder / "recoloured.png"],
        "barycenter": ["barycenter", *images, "-o", folder / "mean.png"],
    }
    table("Command", "Seconds", "Peak MB")
    for name, arguments in runs.items():
        if re.search(only, f"smoothslice {name}"):
            found = []
            for _ in range(3):
                if name == "release":  # which is never overwritten
                    (folder / "release").unlink(missing_ok=True)
                found.append(command(*arguments))
            row(f"`smoothslice {name}`", *min(found))


if __name__ == "__main__":
    functions("".join(sys.argv[1:]))
    with tempfile.TemporaryDirectory() as scratch:
        commands("".join(sys.argv[1:]), Path(scratch))
