"""Stands in for a test file of upstream PyTorch, whose classes another repository imports."""

import torch
from torch.testing._internal.common_device_type import dtypes, instantiate_device_type_tests
from torch.testing._internal.common_utils import TestCase, run_tests
from torch.utils.data import DataLoader, TensorDataset


class TestDataLoaderDeviceType(TestCase):
    @dtypes(torch.float16, torch.float32, torch.int64)
    def test_batches_keep_their_order(self, device, dtype):
        values = torch.arange(10, device=device).to(dtype)
        batches = [batch for (batch,) in DataLoader(TensorDataset(values), batch_size=4)]
        self.assertEqual([len(batch) for batch in batches], [4, 4, 2])
        self.assertEqual(torch.cat(batches), values)

    def test_drop_last(self, device):
        loader = DataLoader(TensorDataset(torch.arange(10, device=device)), batch_size=4, drop_last=True)
        self.assertEqual([len(batch) for (batch,) in loader], [4, 4])

    def test_shuffle_keeps_every_row(self, device):
        values = torch.arange(32, device=device)
        (shuffled,) = next(iter(DataLoader(TensorDataset(values), batch_size=32, shuffle=True)))
        self.assertNotEqual(shuffled, values)
        self.assertEqual(shuffled.sort().values, values)


instantiate_device_type_tests(TestDataLoaderDeviceType, globals())

if __name__ == "__main__":
    run_tests()
