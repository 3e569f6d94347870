import os
import sys

import numpy as np
import pytest
from libraries import LIBRARIES, Portable, Torch


def pytest_addoption(parser):
    parser.addoption(
        "--data", help="a folder of public data sets; the tests that need it are skipped without"
    )
    parser.addoption("--device", default="cpu", help="where PyTorch tensors live, such as cuda")


def pytest_configure(config):
    Torch.device = Portable.device = config.getoption("--device")
    if Torch.device == "cpu":
        os.environ["TRITON_INTERPRET"] = "1"
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


@pytest.fixture
def data_folder(request):
    from pathlib import Path

    folder = request.config.getoption("--data")
    return Path(folder) if folder else pytest.skip("needs --data")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(params=LIBRARIES)
def library(request):
    with LIBRARIES[request.param]() as chosen:
        yield chosen


@pytest.fixture(params=["torch", "jax", "portable"])
def autodiff(request):
    with LIBRARIES[request.param]() as chosen:
        yield chosen


@pytest.fixture(params=["torch", "portable"])
def kernels(request):
    """Tensors on the tuned kernels, and on the portable ones."""
    with LIBRARIES[request.param]() as chosen:
        yield chosen


@pytest.fixture
def tensors():
    with Torch() as chosen:
        yield chosen


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs the command, and returns its exit code, output and errors."""
    from smoothslice.cli import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["smoothslice", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    return run
