"""One rank of the distributed test: python ranks.py RANK FOLDER. Rank -1 has all the rows, alone."""

import datetime
import pickle
import sys
from pathlib import Path

import torch
from torch import distributed, nn

import smoothslice as ss
from smoothslice.learn import DivergenceLoss

CASES = {
    "wasserstein": {"sigma": 0.5},
    "mmd": {"divergence": "mmd", "sigma": 0.5, "bandwidth": 1.0},
    "mmd, default bandwidth": {"divergence": "mmd", "sigma": 0.5},
    "sinkhorn": {"divergence": "sinkhorn", "sigma": 0.5, "reg": 0.3},
    "unsmoothed": {},
    "sampled": {"sigma": 0.5, "smoothing": "sampled"},
    "clouds": {"divergence": ss.mmd},
}
SHARES = {-1: slice(None), 0: slice(0, 25), 1: slice(25, None)}


def step(rank, case):
    """The loss and the parameters' gradient. Each rank has a seed of its own, and rank 0's must win."""
    generator = torch.Generator().manual_seed(0)
    x, y, weights, matrix = (
        torch.rand(shape, generator=generator) for shape in ((60, 3), (70, 3), (60,), (4, 3))
    )
    x, y, weights = (whole[SHARES[rank]] for whole in (4 * x, 6 * y, weights))
    network = nn.utils.skip_init(nn.Linear, 3, 4, bias=False)
    network.weight.data = matrix
    wrapped = network if rank < 0 else nn.parallel.DistributedDataParallel(network)
    options = CASES[case] if case == "clouds" else {"directions": 8, "tol": 1e-4, **CASES[case]}
    codes = wrapped(torch.cat([x, y])).split([len(x), len(y)])
    loss = DivergenceLoss(rng=max(rank, 0), **options)(*codes, weights)
    loss.backward()
    return loss.detach(), network.weight.grad


def main(rank, folder):
    wait = datetime.timedelta(minutes=20)
    distributed.init_process_group("gloo", (folder / "store").as_uri(), wait, world_size=2, rank=rank)
    gather, sent, found = distributed.all_gather_object, [], {}

    def watched(everyone, mine, group):
        sent.extend(type(part).__name__ for part in (mine if isinstance(mine, list) else [mine]))
        gather(everyone, mine, group)

    distributed.all_gather_object = watched
    for case in CASES:
        found[case] = *step(rank, case), set(sent)
        sent.clear()
    try:
        DivergenceLoss(sigma=1.0)(torch.ones(3, 2) / (1 - rank), torch.ones(3, 2))
    except ValueError as error:
        found["error"] = str(error)
    (folder / str(rank)).write_bytes(pickle.dumps(found))
    distributed.destroy_process_group()


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2]))
