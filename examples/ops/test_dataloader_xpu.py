"""Runs upstream's DataLoader tests on the device under test."""

from device_helpers import instantiate, upstream_templates

with upstream_templates():
    from test_dataloader import TestDataLoaderDeviceType

instantiate(TestDataLoaderDeviceType, globals())
