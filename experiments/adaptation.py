"""The tables of docs/adaptation.md: accuracy on the target in percent, as the mean of three seeds."""

import re
import statistics

from datasets import DIGIT_PAIRS, OFFICE_PAIRS
from runs import accuracy, parse_arguments

SEEDS = (0, 1, 2)
# The adapter runs on its defaults. The baselines run on the best that tuning.py found for each benchmark.
OFFICE = {
    "Wasserstein": {},
    "DANN": {"divergence": "dann", "match": "predictions", "weight": 1, "learning_rate": 2e-3},
    "source only": {"divergence": None, "learning_rate": 5e-4, "steps": 300},
}
DIGITS = {
    "Wasserstein": {},
    "DANN": {"divergence": "dann", "match": "labels", "weight": 1, "learning_rate": 6e-3},
    "source only": {"divergence": None, "learning_rate": 6e-3},
}
AMAZON_TO_WEBCAM = {
    "private, epsilon 10": {"epsilon": 10, "delta": 1e-4},
    "release, epsilon 10": {"epsilon": 10, "delta": 1e-4, "release": "classes"},
    "release on random directions": {"epsilon": 10, "delta": 1e-4, "release": "random"},
    "sampled, sigma 3": {"smoothing": "sampled", "sigma": 3},
    "MMD": {"divergence": "mmd"},
    "Sinkhorn": {"divergence": "sinkhorn"},
}
USPS_TO_MNIST = {
    "DANN on features, as published": {"divergence": "dann", "match": "features", "weight": 1},
    "private, epsilon 1": {"epsilon": 1, "delta": 1e-5},
    "private, epsilon 10": {"epsilon": 10, "delta": 1e-5},
}
TABLES = [
    (OFFICE_PAIRS, OFFICE),
    (DIGIT_PAIRS, DIGITS),
    (["amazon-webcam"], AMAZON_TO_WEBCAM),
    (["usps-mnist"], USPS_TO_MNIST),
]


def baselines(pair):
    return {name: own for name, own in (DIGITS if pair in DIGIT_PAIRS else OFFICE).items() if own}


if __name__ == "__main__":
    arguments = parse_arguments(__doc__)
    for pairs, methods in TABLES:
        for method, settings in methods.items():
            means = []
            for pair in pairs:
                if re.search(arguments.only, title := f"{pair}, {method}"):
                    found = [accuracy(arguments, pair, seed, **settings) for seed in SEEDS]
                    means.append(statistics.mean(found))
                    print(f"{title}: {means[-1]:.1f} ({min(found):.1f} to {max(found):.1f})", flush=True)
            if len(means) == len(OFFICE_PAIRS):
                print(f"Office-31, {method}: {statistics.mean(means):.1f}", flush=True)
