"""Calls the C library."""

import ctypes
from pathlib import Path

LIBRARY = ctypes.CDLL(str(Path(__file__).parents[1] / "build/libkernels.so"))


def run(name, values):
    array = ctypes.c_float * len(values)
    found = array()
    getattr(LIBRARY, name)(array(*values), found, ctypes.c_size_t(len(values)))
    return list(found)
