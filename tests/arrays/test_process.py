"""What the library does to the process that it runs in."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import threadpool_info

import smoothslice as ss

SCRIPT = """
import sys, numpy as np, smoothslice as ss
assert "numba" not in sys.modules
x, y = np.random.default_rng(0).normal(size=(2, 30_000, 20)).astype(np.float32)
for options in ({}, {"sigma": 1.0}, {"sigma": 1.0, "smoothing": "sampled"}):
    print(ss.sliced_wasserstein(x, y, rng=0, directions=40, reduction="none", **options).tobytes().hex())
assert not {"torch", "jax"} & set(sys.modules)
"""


def test_results_ignore_the_thread_count_and_need_no_framework():
    outputs = [
        subprocess.run(
            [sys.executable, "-c", SCRIPT],
            env={**os.environ, "SMOOTHSLICE_NUM_THREADS": count},
            capture_output=True,
            check=True,
        ).stdout
        for count in ("1", "3")
    ]
    assert outputs[0] == outputs[1] != b""


def test_concurrent_calls_agree_and_restore_the_thread_limits(rng):
    x, y = rng.normal(size=(2, 10_000, 10))
    expected = ss.sliced_wasserstein(x, y, sigma=1, rng=0)
    before = threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: ss.sliced_wasserstein(x, y, sigma=1, rng=0), range(8))) == {expected}
    with pytest.raises(ValueError, match="x contains"):
        ss.sliced_wasserstein(x * float("inf"), y)
    assert threadpool_info() == before
