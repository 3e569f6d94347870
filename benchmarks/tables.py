"""Speed and memory of `compare` and `sketch`, and the accuracy of releases.

The first argument is a folder of public data sets, or "-"; any others name the parts to run.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from harness import Peer, Row, command, figure, medians, report, row, table

import smoothslice as ss

RNG = np.random.default_rng(3)


def numbers(rows, columns):
    return pa.table({f"x{k}": RNG.standard_normal(rows) for k in range(columns)})


def wine(folder):
    import ot

    paths = [Path(sys.argv[1], f"tables/winequality-{colour}.csv") for colour in ("red", "white")]
    if not paths[0].exists():
        return print("The wine tables need DATA.")
    x, y = (np.loadtxt(path, delimiter=";", skiprows=1) for path in paths)
    pooled = np.vstack([x, y])
    pooled = (pooled - pooled.mean(axis=0)) / pooled.std(axis=0)

    def loop():
        for _ in range(20):
            ot.sliced_wasserstein_distance(
                *np.split(RNG.permutation(pooled), [len(x)]), n_projections=50, seed=0
            )

    peers = [Peer("a loop around POT", loop, 100, share=20 / 1000)]
    jobs = {"arrays": lambda: ss.compare(x, y), "files": lambda: ss.compare(*paths)}
    report([Row(f"Wine, 999 permutations, from {name}", job, peers) for name, job in jobs.items()])
    print(f"\nThe command takes {figure(min(command('compare', *paths)[0] for _ in range(3)))} s.")


def growth(folder):
    table("Each of two files", "Seconds", "Peak MB")
    for rows, columns, kind in (
        (1000, 50, "parquet"),
        (100_000, 50, "parquet"),
        (1_000_000, 50, "parquet"),
        (100_000, 50, "csv"),
        (1_000_000, 50, "csv"),
        (10_000, 1000, "csv"),
        (5000, 3072, "npy"),
    ):
        paths = [folder / f"{name}.{kind}" for name in "ab"]
        for path in paths:
            if kind == "npy":
                np.save(path, RNG.standard_normal((rows, columns), np.float32))
            else:
                (pa.csv.write_csv if kind == "csv" else pa.parquet.write_table)(numbers(rows, columns), path)
        row(f"{rows:,} x {columns:,}, .{kind}", *command("compare", *paths))


def streaming(folder):
    from distributed import Client, LocalCluster

    path, block = folder / "large.parquet", numbers(1_000_000, 50)
    with pa.parquet.ParquetWriter(path, block.schema, use_dictionary=False) as writer:
        for _ in range(20):
            writer.write_table(block)
    os.sync()
    directions = ss.random_directions(128, 50, rng=0)

    def floor():
        file = pa.parquet.ParquetFile(path, pre_buffer=False)
        for batch in file.iter_batches(2**14):
            directions @ np.array([column.to_numpy() for column in batch.columns])

    table("20,000,000 x 50, Parquet", "Seconds", "Peak MB")
    row("Reading and projecting alone", medians([floor])[0], "")
    row("`smoothslice sketch`", *command("sketch", path, "-o", folder / "large.sketch"))
    for workers in (1, 2):
        one_core = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
        with LocalCluster(n_workers=workers, **one_core) as cluster, Client(cluster) as client:
            client.run(ss.sketch_table, np.eye(600, 2))  # loads the kernels
            seconds, _ = command(
                "sketch", path, "-o", folder / "far.sketch", "--scheduler", cluster.scheduler_address
            )
        row(f"The same, on {workers} Dask worker{'s' * (workers > 1)} of one core", seconds, "")
    table("Rows in each of two sketches", "`sliced_wasserstein`, ms")
    for rows in (10_000, 100_000, 2_000_000):
        first = ss.sketch(RNG.standard_normal((rows, 50), np.float32), sigma=0.5, rng=0)
        second = ss.sketch(RNG.standard_normal((rows, 50), np.float32), like=first)
        row(f"{rows:,}", 1e3 * medians([lambda a=first, b=second: ss.sliced_wasserstein(a, b)])[0])
    sample = block[:100_000]
    ss.release_table(sample, public=block[-500:], epsilon=1, delta=1e-6).save(folder / "release")
    sizes = [figure((folder / name).stat().st_size / 1e6) for name in ("large.sketch", "release")]
    print("\nFor 50 columns, a sketch takes {} MB and a release {} MB.".format(*sizes))


def accuracy(folder):
    settings = {"sigma": 3, "directions": ss.random_directions(50, 50, rng=0)}
    budget = {"epsilon": 1, "delta": 1e-5}
    samples = {
        "Gaussian": lambda size: RNG.standard_normal((size, 50)),
        "Two clusters": lambda size: RNG.standard_normal((size, 50)) + 2 * RNG.choice([-1, 1], (size, 1)),
    }
    table("Mean relative error, %", "MMD^2", "W2^2", "Sinkhorn", "W2^2 by the paper's mechanism")
    for name, draw in samples.items():
        for size in (1000, 10_000, 100_000):
            x, y = draw(size), draw(size) + 2 / 50**0.5
            own, other = ss.sketch(x, **settings), ss.sketch(y, **settings)
            releases = [
                ss.privacy.release(x, center=0, radius=10, neighbours="replace", **budget, **settings)
                for _ in range(40)
            ]
            calls = lambda a, b: ss.sliced_mmd(a, b, bandwidth=1), ss.sliced_wasserstein, ss.sliced_sinkhorn
            errors = [
                np.mean(abs(np.array([call(r, other) for r in releases]) / call(own, other) - 1))
                for call in calls
            ]
            if name == "Gaussian":
                paper = ss.privacy.release_projections(
                    x, clip_norm=10, directions=settings["directions"], **budget
                )
                errors.append(abs(ss.sliced_wasserstein(paper, y) / ss.sliced_wasserstein(own, other) - 1))
            row(f"{name}, n = {size:,}", *(100 * error for error in errors), *[""] * (4 - len(errors)))


if __name__ == "__main__":
    for part in (wine, growth, streaming, accuracy):
        if part.__name__ in sys.argv[2:] or not sys.argv[2:]:
            with tempfile.TemporaryDirectory() as scratch:
                part(Path(scratch))
