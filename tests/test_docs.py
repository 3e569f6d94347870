import re
import subprocess
import sys
from pathlib import Path

import pytest

import smoothslice as ss
from smoothslice import learn

ROOT = Path(__file__).parents[1]
SNIPPET = re.compile(r"```python\n(.*?)```", re.DOTALL)
PAGES = [
    page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if SNIPPET.search(page.read_text())
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_snippets_run(page, capsys):
    exec("\n".join(SNIPPET.findall(page.read_text())), {})
    printed = capsys.readouterr().out
    assert printed
    assert "nan" not in printed


def test_the_reference_lists_every_public_name():
    listed = {
        name.split(".")[-1] for name in re.findall(r"::: (\S+)", (ROOT / "docs/reference.md").read_text())
    }
    assert listed >= {*ss.__all__, *ss.privacy.__all__, *learn.__all__} - {"privacy"}


def test_the_experiments_draw_the_manuals_figures(tmp_path, request):
    data = request.config.getoption("--data")
    run = [
        sys.executable,
        ROOT / "experiments/reproduce.py",
        "--quick",
        "--out",
        tmp_path,
        "--cache",
        tmp_path / "cache",
    ]
    subprocess.run(run + ([f"--data={data}"] if data else []), check=True)
    page = (tmp_path / "experiments.md").read_text()
    assert page.count("has not been run") == (0 if data else 2)
    assert not re.search(r"\bnan\b", page)
    assert all((tmp_path / name).stat().st_size > 5000 for name in re.findall(r"\((figures/.*)\)", page))
