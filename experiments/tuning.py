"""The search that gives every method the same number of tries, on a seed that the results do not use.

A setting is judged by its mean target accuracy over a whole benchmark, never over one pair.
"""

import itertools
import re
import statistics

from datasets import DIGIT_PAIRS, OFFICE_PAIRS
from runs import accuracy, parse_arguments

SEED = 100


def grid(**choices):
    return [dict(zip(choices, values, strict=True)) for values in itertools.product(*choices.values())]


MATCHES = ["features", "predictions"]
# Candidates come in stages, and a stage starts from the best so far.
OFFICE_STAGES = {
    "Wasserstein": [
        grid(learning_rate=[2e-3], match=MATCHES, weight=[2, 5, 15]),
        grid(learning_rate=[1e-3, 4e-3]),
    ],
    "DANN": [
        grid(divergence=["dann"], learning_rate=[2e-3], match=MATCHES, weight=[0.3, 1, 3]),
        grid(learning_rate=[1e-3, 4e-3]),
    ],
    "source only": [grid(divergence=[None], learning_rate=[2.5e-4, 5e-4, 1e-3, 2e-3], steps=[150, 300])],
}
DIGIT_STAGES = {
    "Wasserstein": [
        grid(learning_rate=[3e-3], match=[*MATCHES, "labels"], weight=[5]),
        grid(weight=[2, 15]),
        grid(learning_rate=[6e-3]),
    ],
    "DANN": [
        grid(divergence=["dann"], learning_rate=[3e-3], match=[*MATCHES, "labels"], weight=[1]),
        grid(weight=[0.3, 3]),
        grid(learning_rate=[6e-3]),
    ],
    "source only": [grid(divergence=[None], learning_rate=[1e-3, 3e-3, 6e-3])],
}


def search(arguments, pairs, stages):
    best, best_score = {}, 0.0
    for stage in stages:
        for settings in [best | change for change in stage]:
            found = [accuracy(arguments, pair, SEED, **settings) for pair in pairs]
            print(
                f"  {statistics.mean(found):.2f} ({' '.join(f'{a:.1f}' for a in found)}) {settings}",
                flush=True,
            )
            if statistics.mean(found) > best_score:
                best, best_score = settings, statistics.mean(found)
    return best


if __name__ == "__main__":
    arguments = parse_arguments(__doc__)
    for benchmark, pairs, methods in (
        ("Office-31", OFFICE_PAIRS, OFFICE_STAGES),
        ("digits", DIGIT_PAIRS, DIGIT_STAGES),
    ):
        for method, stages in methods.items():
            if re.search(arguments.only, title := f"{benchmark}, {method}"):
                print(title)
                print("  best:", search(arguments, pairs, stages))
