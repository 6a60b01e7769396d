"""For the files in upstream's style. Apart from `helpers`, as torch's test classes take seconds to import."""

import contextlib
import sys
import unittest
from pathlib import Path
from unittest import mock

from helpers import DEVICE
from torch.testing._internal import common_device_type, common_utils

UPSTREAM_TESTS = Path(__file__).resolve().parent.parent / "upstream" / "test"


def instantiate(template, scope):
    """Replaces `template` in `scope` with its tests for the device under test."""
    common_device_type.instantiate_device_type_tests(
        template, scope, only_for=[DEVICE.type], allow_xpu=True, allow_mps=True
    )


@contextlib.contextmanager
def upstream_templates():
    """Makes upstream's test files importable, and stops them from using up their templates on their own devices."""
    with (
        mock.patch.object(sys, "path", [str(UPSTREAM_TESTS), *sys.path]),
        mock.patch.object(common_device_type, "instantiate_device_type_tests"),
    ):
        yield


def running_test():
    """The test method that is running. Torch's `extract_test_fn` reads the source of every frame to find it."""
    frame = sys._getframe()
    while frame:
        case = frame.f_locals.get("self")
        if isinstance(case, unittest.TestCase):
            return getattr(type(case), case.id().rpartition(".")[2], None)
        frame = frame.f_back
    return None


common_utils.extract_test_fn = running_test
