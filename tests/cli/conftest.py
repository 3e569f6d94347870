import sys

import pytest

from smoothslice.cli import main


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs the command, and returns its exit code, output and errors."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["smoothslice", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    return run
