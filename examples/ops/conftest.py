"""Applies the skip list, and keeps torch to one thread. It does not import torch, so that pytest starts quickly."""

import gc
import os

import pytest
from skip_list import skip_dict

os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"


def pytest_itemcollected(item):
    """An entry matches any part of the file, class or test name, in any letter case."""
    for entry in skip_dict.get(item.path.name) or ():
        if entry.lower() in item.nodeid.lower():
            item.add_marker(pytest.mark.skip(reason=f"skip_list.py: {entry}"))


def pytest_collection_finish():
    """What torch has loaded by now lives to the end, and walking it again and again would take seconds."""
    gc.freeze()
