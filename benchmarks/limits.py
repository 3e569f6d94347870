"""Growth with n, memory, outliers, small sigma and start-up, for the sliced divergences on the CPU."""

import os
import subprocess
import sys
import tempfile
from functools import partial

import numpy as np
import peers
from harness import medians, peak_megabytes, row, table

import smoothslice as ss

RNG = np.random.default_rng(2)
DIVERGENCES = {"Wasserstein": ss.sliced_wasserstein, "MMD": ss.sliced_mmd, "Sinkhorn": ss.sliced_sinkhorn}
START_UP = """
import time
start = time.perf_counter()
import smoothslice, numpy
imported = time.perf_counter()
smoothslice.sliced_wasserstein(*numpy.random.default_rng(0).normal(size=(2, 500, 10)), sigma=1)
print(imported - start, time.perf_counter() - imported)
"""


def growth():
    x, y = RNG.standard_normal((2, 2_000_000, 50), dtype=np.float32)
    table("d = L = 50", "n = 20,000, ms", "200,000", "2,000,000", "Extra MB there", "With gradient")
    for name, sigma in (("Wasserstein", 3), ("Wasserstein", 0), ("MMD", 3), ("Sinkhorn", 3)):
        call = partial(DIVERGENCES[name], sigma=sigma, directions=50)
        times = medians([partial(call, x[:n], y[:n]) for n in (20_000, 200_000, len(x))])
        memory = (
            peak_megabytes(partial(call, x, y)),
            peak_megabytes(peers.with_gradient(call, x, y)) - x.nbytes / 1e6,
        )
        row(f"{name}, sigma {sigma}", *(1e3 * t for t in times), *(f"{max(0, m):.0f}" for m in memory))


def outliers():
    x, y = RNG.standard_normal((2, 25_000, 50), dtype=np.float32)
    far = y.copy()
    far[123] = 1e6
    table("Time with a 1e6 outlier over time without, (25,000, 50, 50)", "sigma 0", "sigma 3")
    for name, divergence in DIVERGENCES.items():
        times = [
            medians([partial(divergence, x, z, sigma=sigma, directions=50) for z in (far, y)])
            for sigma in (0, 3)
        ]
        row(name, *(with_it / without for with_it, without in times))


def small_sigma():
    sigmas = [1e-7, 1e-5, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2, 0.1]
    table("Lead over POT at sigma", *(f"{sigma:g}" for sigma in sigmas))
    for n, m, d, count in ((256, 256, 128, 128), (2000, 1500, 20, 100), (25_000, 25_000, 50, 50)):
        x, y = (RNG.standard_normal((size, d), dtype=np.float32) for size in (n, m))
        ours = [partial(ss.sliced_wasserstein, x, y, sigma=sigma, directions=count) for sigma in sigmas]
        pot, *times = medians([partial(peers.pot, x, y, count, 1e-3), *ours])
        row(f"{n:,} and {m:,} rows, L = {count}", *(pot / t for t in times))


def start_up():
    table("Seconds", "Import", "First call")
    with tempfile.TemporaryDirectory() as cache:
        run = partial(
            subprocess.check_output,
            [sys.executable, "-c", START_UP],
            env={**os.environ, "NUMBA_CACHE_DIR": cache},
        )
        row("Compiling the kernels", *map(float, run().split()))
        row("Kernels cached", *np.median([list(map(float, run().split())) for _ in range(5)], axis=0))


if __name__ == "__main__":
    for part in (growth, outliers, small_sigma, start_up):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()
