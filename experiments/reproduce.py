"""Redraw the figures of the paper and the talk, and write the page that judges their claims."""

import argparse
import json
import re
import time
from pathlib import Path

import matplotlib.pyplot as plt
import paper
import talk
from claims import Bench
from joblib import Memory

from smoothslice.progress import progress

ROOT = Path(__file__).parents[1]
HEAD = """# The paper and the talk, reproduced

`make experiments DATA=FOLDER` redraws every figure with the public API, and writes this page. It resumes if
it is interrupted. `experiments/README.md` says where the data comes from.
"""
SECTIONS = {
    paper: """## The paper

Rakotomamonjy, Alaya, Berar and Gasso, arXiv 2110.10524. Unless a figure says otherwise, both samples are
standard normal with d = 50, on 50 directions, with sigma 3, reg 0.1 and the default bandwidth, and a point
is the mean of 20 runs. Values are squared, so the paper's rate of one over the root of n is a slope of -1.

The paper samples its noise, and each claim about smoothing is judged here for exact smoothing too. The
difference matters: the higher noise floor, and the need for more samples at a larger sigma, come from the
sampled noise and not from smoothing. Exact smoothing lowers the floor. Under either, MMD loses signal.
Adaptation uses [the adapter's defaults](adaptation.md), whose slices have a spread of about 1; the paper's
features have no fixed scale, so its sigma does not compare directly.
[Definitions](definitions.md#corrections-to-the-paper) lists the corrected statements.
""",
    talk: """## The talk

Aude Genevay, "Optimal Transport for Machine Learning", 2018. The photographs are scikit-learn's samples, by
the Flickr users danielbuechele and vultilion, under CC BY 2.0.
""",
}


def file_name(experiment):
    return f"{experiment.__name__}.{'jpg' if experiment is talk.colours else 'png'}"


def run(experiment, arguments, report):
    memory = Memory(arguments.cache, verbose=0)

    def each(function, cases):
        results, remembered = [], memory.cache(function)
        for case in cases:
            report(experiment.__doc__, len(results) / len(cases))
            results.append(remembered(*case))
        return results

    figure, claims = experiment(Bench(arguments.data, arguments.cache, arguments.quick, each))
    figure.savefig(arguments.out / "figures" / file_name(experiment), dpi=90)
    plt.close(figure)
    return [(claim.text, claim.finding, bool(claim.held)) for claim in claims]


def page(findings):
    parts = [HEAD]
    for module, introduction in SECTIONS.items():
        parts.append(introduction)
        for experiment in module.EXPERIMENTS:
            parts.append(f"### {experiment.__doc__}\n")
            if experiment.__name__ not in findings:
                parts.append("This experiment has not been run.\n")
                continue
            rows = [
                f"| {text} | {found} | {'Yes' if held else '**No**'} |"
                for text, found, held in findings[experiment.__name__]
            ]
            parts.append(f"![{experiment.__doc__}](figures/{file_name(experiment)})\n")
            parts.append("\n".join(["| Claim | Finding | Held? |", "| --- | --- | --- |", *rows, ""]))
    return "\n".join(parts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", type=Path, help="the folder of data sets; without it, two figures are skipped"
    )
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to check that everything runs")
    parser.add_argument("--only", default="", help="a regular expression that picks experiments")
    parser.add_argument("--out", type=Path, help="docs by default, or with --quick build/quick")
    parser.add_argument(
        "--cache", type=Path, default=ROOT / "build/experiments", help="delete it to run afresh"
    )
    arguments = parser.parse_args()
    arguments.out = arguments.out or ROOT / ("build/quick" if arguments.quick else "docs")
    (arguments.out / "figures").mkdir(parents=True, exist_ok=True)
    record = arguments.out / "figures/findings.json"
    findings = json.loads(record.read_text()) if record.exists() else {}
    for experiment in (*paper.EXPERIMENTS, *talk.EXPERIMENTS):
        if re.search(arguments.only, experiment.__name__) and (
            arguments.data or experiment not in paper.NEED_DATA
        ):
            start = time.perf_counter()
            with progress() as report:
                findings[experiment.__name__] = run(experiment, arguments, report)
            print(f"{experiment.__doc__}: {time.perf_counter() - start:.0f} s", flush=True)
            record.write_text(json.dumps(findings, indent=1) + "\n")
            (arguments.out / "experiments.md").write_text(page(findings))


if __name__ == "__main__":
    main()
