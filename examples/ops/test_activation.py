import pytest
import torch
from helpers import DEVICE, FLOATS, assert_matches, each_dtype, each_shape, exact, sample, strided
from kernels import activation
from torch.nn import functional

OPERATORS = {
    "silu": (activation.silu, functional.silu),
    "gelu": (activation.gelu, functional.gelu),
    "softplus": (activation.softplus, functional.softplus),
    "hardswish": (activation.hardswish, functional.hardswish),
    "leaky_relu": (activation.leaky_relu, functional.leaky_relu),
}


@each_dtype(*FLOATS)
@pytest.mark.parametrize("name", OPERATORS)
class TestActivation:
    @each_shape
    def test_values(self, name, dtype, shape):
        kernel, reference = OPERATORS[name]
        x = sample(shape, dtype)
        assert_matches(kernel(x), reference(exact(x)), dtype)

    @each_shape
    def test_strided(self, name, dtype, shape):
        kernel, reference = OPERATORS[name]
        x = strided(sample(shape, dtype, seed=1))
        assert_matches(kernel(x), reference(exact(x)), dtype)

    @each_shape
    def test_gradient(self, name, dtype, shape):
        kernel, reference = OPERATORS[name]
        x = (sample(shape, dtype, seed=2).abs() * 0.5 + 0.25).requires_grad_()  # away from the kinks at 0 and 3
        wide = exact(x).requires_grad_()
        kernel(x).sum().backward()
        reference(wide).sum().backward()
        assert_matches(x.grad, wide.grad, dtype)

    def test_large_values(self, name, dtype):
        kernel, reference = OPERATORS[name]
        x = torch.tensor([-1e4, -100, 100, 1e4], dtype=dtype, device=DEVICE)
        assert_matches(kernel(x), reference(exact(x)), dtype)

    def test_empty(self, name, dtype):
        kernel, _ = OPERATORS[name]
        assert kernel(sample((0, 3), dtype)).shape == (0, 3)
