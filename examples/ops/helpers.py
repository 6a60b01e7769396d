"""What every test file shares: the device under test, seeded inputs, and the comparison with a reference."""

import os

import pytest
import torch

DEVICE = torch.device(os.environ.get("XPU_CI_DEVICE") or "cpu")
FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
INTEGERS = (torch.int32, torch.int64)
SHAPES = ((7,), (32,), (129,), (1, 16), (3, 2), (5, 33), (64, 8), (2, 3, 17), (4, 1, 5), (3, 4, 8), (2, 2, 4, 9))
TOLERANCE = {torch.float16: 4e-3, torch.bfloat16: 3e-2, torch.float32: 2e-5, torch.float64: 1e-10}

torch.set_num_threads(1)
torch.empty(1, device=DEVICE)  # Without its device, a file must fail here, not instantiate no tests and pass.

each_shape = pytest.mark.parametrize("shape", SHAPES, ids=lambda shape: "x".join(map(str, shape)))


def each_dtype(*dtypes):
    """Runs a test once for each dtype, which its id then names."""
    return pytest.mark.parametrize("dtype", dtypes, ids=lambda dtype: str(dtype).removeprefix("torch."))


def sample(shape, dtype, seed=0):
    """The same values between -4 and 4 on every run and every device."""
    values = torch.rand(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(seed)) * 8 - 4
    return values.to(dtype).to(DEVICE)


def strided(tensor):
    """The values of `tensor`, with a gap after each in memory."""
    return torch.stack([tensor, tensor], dim=-1)[..., 0]


def exact(tensor):
    """`tensor` on the CPU in the widest dtype of its kind, where references are computed."""
    return tensor.detach().cpu().to(torch.float64 if tensor.is_floating_point() else torch.int64)


def assert_matches(actual, reference, dtype):
    """`actual` has `dtype`, and is as close to `reference` as that dtype allows."""
    tolerance = TOLERANCE.get(dtype, 0)
    torch.testing.assert_close(actual.cpu(), reference.cpu().to(dtype), rtol=tolerance, atol=tolerance)
