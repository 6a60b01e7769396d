import torch
from helpers import FLOATS, assert_matches, each_dtype, each_shape, exact, sample, strided
from kernels import normalization
from torch.nn import functional


@each_shape
@each_dtype(*FLOATS)
class TestNormalization:
    def test_softmax(self, dtype, shape):
        x = sample(shape, dtype)
        assert_matches(normalization.softmax(x), functional.softmax(exact(x), dim=-1), dtype)

    def test_softmax_does_not_overflow(self, dtype, shape):
        x = sample(shape, dtype) * 256
        assert_matches(normalization.softmax(x), functional.softmax(exact(x), dim=-1), dtype)

    def test_softmax_sums_to_one(self, dtype, shape):
        weights = normalization.softmax(sample(shape, dtype, seed=1))
        assert_matches(weights.sum(-1), torch.ones(shape[:-1]), dtype)

    def test_layer_norm(self, dtype, shape):
        x = sample(shape, dtype)
        assert_matches(normalization.layer_norm(x), functional.layer_norm(exact(x), shape[-1:]), dtype)

    def test_layer_norm_strided(self, dtype, shape):
        x = strided(sample(shape, dtype, seed=1))
        assert_matches(normalization.layer_norm(x), functional.layer_norm(exact(x), shape[-1:]), dtype)

    def test_rms_norm(self, dtype, shape):
        x = sample(shape, dtype)
        assert_matches(normalization.rms_norm(x), functional.rms_norm(exact(x), shape[-1:], eps=1e-6), dtype)

    def test_rms_norm_of_zeros(self, dtype, shape):
        x = sample(shape, dtype) * 0
        assert_matches(normalization.rms_norm(x), torch.zeros(shape), dtype)

    def test_rms_norm_strided(self, dtype, shape):
        x = strided(sample(shape, dtype, seed=1))
        assert_matches(normalization.rms_norm(x), functional.rms_norm(exact(x), shape[-1:], eps=1e-6), dtype)
