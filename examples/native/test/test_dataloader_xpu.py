"""Runs upstream's DataLoader tests."""

import sys
from pathlib import Path
from unittest import mock

from torch.testing._internal import common_device_type

sys.path.append(str(Path(__file__).parents[2] / "upstream/test"))
with mock.patch.object(common_device_type, "instantiate_device_type_tests"):
    from test_dataloader import TestDataLoaderDeviceType

common_device_type.instantiate_device_type_tests(TestDataLoaderDeviceType, globals(), only_for="cpu")
