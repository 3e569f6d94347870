"""On real worker processes, bound to loopback."""

import os

import numpy as np
import pytest

import smoothslice as ss

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)


def same(a, b):
    return a.count == b.count and all(np.array_equal(*parts) for parts in zip(a.cells, b.cells, strict=True))


def test_a_cluster_gives_the_same_sketch_although_a_worker_dies(tmp_path, rng, command):
    import dask.array
    import dask.dataframe
    import pandas as pd

    x, weights = rng.normal(size=(4000, 3)), rng.random(4000)
    array, frame = dask.array.from_array(x, (500, 2)), pd.DataFrame(x, columns=list("abc"))
    local = ss.sketch(x, sigma=1, directions=4, rng=0)
    large = pd.DataFrame(rng.normal(size=(300_000, 30)).astype(np.float32)).add_prefix("c")
    large.to_parquet(tmp_path / "large.parquet", row_group_size=50_000)
    marker = tmp_path / "died"

    def dying(block, block_id=None):
        if block_id == (5, 0) and not marker.exists():
            marker.touch()
            os._exit(1)
        return block

    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, silence_logs=60
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        calm = ss.sketch(array, like=local)
        assert same(calm, ss.sketch(array.rechunk((500, 3)).map_blocks(dying, meta=x[:0]), like=local))
        assert marker.exists()
        client.wait_for_workers(2)
        assert calm.count == 4000
        for found in (calm, ss.sketch(dask.dataframe.from_pandas(frame, npartitions=3), like=local)):
            np.testing.assert_allclose(found.cells.moments, local.cells.moments, atol=1e-9)
        weighted = ss.sketch(array, like=local, weights=weights), ss.sketch(x, like=local, weights=weights)
        assert ss.sliced_wasserstein(*weighted) < 1e-12
        release = ss.privacy.release(
            array, epsilon=1000, delta=1e-6, center=0, radius=9, sigma=1, directions=4
        )
        assert ss.sliced_wasserstein(release, x) < 1e-4
        arguments = "sketch", tmp_path / "large.parquet", "--directions", 4, "-o"
        assert command(*arguments, tmp_path / "far", "--scheduler", cluster.scheduler_address)[0] == 0
    assert command(*arguments, tmp_path / "near")[0] == 0
    near, far = ss.load(tmp_path / "near"), ss.load(tmp_path / "far")
    np.testing.assert_allclose(far.sketch.cells.moments, near.sketch.cells.moments, atol=1e-6)
    np.testing.assert_allclose(far.products, near.products, atol=1e-6)
    assert all(np.array_equal(a.counts, b.counts) for a, b in zip(near.profiles, far.profiles, strict=True))
