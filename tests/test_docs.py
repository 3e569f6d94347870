import re
import subprocess
import sys
from pathlib import Path

import pytest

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


def test_the_examples_draw_the_manuals_pictures(tmp_path):
    subprocess.run([sys.executable, ROOT / "examples/pictures.py", tmp_path], check=True)
    assert {path.name for path in tmp_path.iterdir()} == {path.name for path in ROOT.glob("docs/pictures/*")}
