"""The C kernels against PyTorch's own."""

import ctypes
from pathlib import Path

import pytest
import torch

LIBRARY = ctypes.CDLL(str(Path(__file__).parents[1] / "build/libkernels.so"))


@pytest.mark.parametrize("name", ["relu", "square"])
def test_values(name):
    given = torch.linspace(-2, 2, 9)
    found = torch.empty_like(given)
    pointers = (ctypes.c_void_p(each.data_ptr()) for each in (given, found))
    getattr(LIBRARY, name)(*pointers, ctypes.c_size_t(len(given)))
    torch.testing.assert_close(found, getattr(torch, name)(given))
