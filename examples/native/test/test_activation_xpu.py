"""Runs upstream's tests on the backend."""

import sys
from pathlib import Path

import kernels

sys.path.append(str(Path(__file__).parents[1] / "pytorch/test"))
from test_activation import ActivationTests


class TestActivationXPU(ActivationTests):
    run = staticmethod(kernels.run)
