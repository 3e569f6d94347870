"""One training run and its accuracy on the target, remembered on disk so that an experiment can resume."""

import argparse
from pathlib import Path

from dann import DomainDiscriminator
from datasets import load_task

import smoothslice as ss
from smoothslice import learn
from smoothslice.files.atomic import replacing
from smoothslice.learn.networks import FEATURES


def parse_arguments(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("--only", default="", help="a regular expression that picks rows")
    parser.add_argument(
        "--cache", type=Path, default=Path("build/experiments"), help="delete it to run afresh"
    )
    return parser.parse_args()


def accuracy(arguments, pair, seed, **settings):
    """In percent, after the last step."""
    words = [pair, f"seed={seed}", *(f"{name}={value}" for name, value in sorted(settings.items()))]
    path = arguments.cache / f"{','.join(words)}.txt"
    if not path.exists():
        found = _run(load_task(arguments.data, pair), seed, **settings)
        arguments.cache.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft:
            draft.write_text(f"{found}\n")
    return float(path.read_text())


def _run(task, seed, release=None, **settings):
    target = task.x_target
    if settings.get("divergence") == "dann":
        dim = FEATURES if settings["match"] == "features" else task.y_source.max() + 1
        settings["divergence"] = DomainDiscriminator(dim, seed)
    if release is not None:
        random = {"directions": 64, "rng": seed} if release == "random" else {}
        public = learn.release_settings(task.x_source, task.y_source, **random)
        budget = {name: settings.pop(name) for name in ("epsilon", "delta")}
        target = ss.privacy.release(target.reshape(len(target), -1), **budget, **public)
    adapter = learn.DomainAdapter(rng=seed, progress=False, **settings).fit(
        task.x_source, task.y_source, target
    )
    return 100 * adapter.score(task.x_test, task.y_test)
