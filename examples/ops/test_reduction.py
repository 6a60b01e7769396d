import torch
from helpers import FLOATS, INTEGERS, assert_matches, each_dtype, each_shape, exact, sample
from kernels import reduction


@each_shape
class TestReduction:
    @each_dtype(*FLOATS)
    def test_logsumexp(self, dtype, shape):
        x = sample(shape, dtype)
        assert_matches(reduction.logsumexp(x), torch.logsumexp(exact(x), -1), dtype)

    @each_dtype(*FLOATS)
    def test_logsumexp_does_not_overflow(self, dtype, shape):
        x = sample(shape, dtype) * 256
        assert_matches(reduction.logsumexp(x), torch.logsumexp(exact(x), -1), dtype)

    @each_dtype(*FLOATS)
    def test_variance(self, dtype, shape):
        x = sample(shape, dtype)
        assert_matches(reduction.variance(x), torch.var(exact(x), -1), dtype)

    @each_dtype(*FLOATS, *INTEGERS)
    def test_dot(self, dtype, shape):
        x, y = sample(shape, dtype), sample(shape, dtype, seed=1)
        assert_matches(reduction.dot(x, y), torch.einsum("...i,...i", exact(x), exact(y)), dtype)

    @each_dtype(*FLOATS, *INTEGERS)
    def test_cumsum(self, dtype, shape):
        x = sample(shape, dtype)
        assert_matches(reduction.cumsum(x), torch.cumsum(exact(x), -1), dtype)

    @each_dtype(torch.bfloat16, torch.float32, torch.float64, *INTEGERS)
    def test_differences_of_cumsum(self, dtype, shape):
        x = sample(shape, dtype, seed=2)
        assert_matches(reduction.cumsum(x).diff(), x[..., 1:], dtype)
