"""Real DataLoader worker processes. A spawned one imports this file again, so it imports little."""

import multiprocessing

import pytest
import torch
from helpers import DEVICE, assert_matches
from kernels.normalization import softmax
from torch.utils.data import DataLoader, Dataset, IterableDataset, get_worker_info

ROWS = torch.arange(48.0).reshape(12, 4).sin()

needs_fork = pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")


class SoftmaxRows(Dataset):
    """Runs a kernel inside the worker."""

    def __len__(self):
        return len(ROWS)

    def __getitem__(self, index):
        return softmax(ROWS[index])


class WorkerIds(IterableDataset):
    def __iter__(self):
        yield get_worker_info().id


class Unreadable(SoftmaxRows):
    def __getitem__(self, index):
        raise KeyError(index)


def assert_yields_every_row(loader):
    assert_matches(torch.cat([batch.to(DEVICE) for batch in loader]), ROWS.softmax(-1), torch.float32)


@needs_fork
@pytest.mark.parametrize("workers", [1, 2])
def test_forked_workers(workers):
    assert_yields_every_row(DataLoader(SoftmaxRows(), 5, num_workers=workers, multiprocessing_context="fork"))


def test_spawned_worker_serves_two_epochs():
    loader = DataLoader(SoftmaxRows(), 5, num_workers=1, multiprocessing_context="spawn", persistent_workers=True)
    assert_yields_every_row(loader)
    assert_yields_every_row(loader)


@needs_fork
def test_each_worker_knows_its_id():
    assert list(DataLoader(WorkerIds(), None, num_workers=2, multiprocessing_context="fork")) == [0, 1]


@needs_fork
def test_an_error_in_a_worker_reaches_the_caller():
    batches = iter(DataLoader(Unreadable(), len(ROWS), num_workers=1, multiprocessing_context="fork"))
    with pytest.raises(KeyError, match="Caught KeyError in DataLoader worker"):
        next(batches)
    assert list(batches) == []
