import numpy as np
import torch
from device_helpers import instantiate
from helpers import FLOATS, strided
from opinfo_helpers import DTYPES, call, first_samples, named, on_tensors, tolerances, widened
from torch.testing._internal.common_device_type import ops
from torch.testing._internal.common_utils import TestCase

UNARY = named("""
    abs acos acosh asin asinh atan atanh ceil cos cosh deg2rad exp exp2 expm1 floor frac isfinite isinf isnan
    log log10 log1p log2 logical_not neg positive rad2deg reciprocal rsqrt sign signbit sin sinh sqrt square
    tan tanh trunc
""")


class TestUnary(TestCase):
    @ops(UNARY, allowed_dtypes=(*FLOATS, torch.complex64))
    def test_matches_numpy(self, device, dtype, op):
        for sample in first_samples(op, device, dtype, 1):
            with np.errstate(all="ignore"):
                expected = op.ref(widened(sample.input).numpy())
            self.assertEqual(widened(call(op, sample)), torch.as_tensor(expected), **tolerances(dtype))

    @ops(UNARY, allowed_dtypes=DTYPES)
    def test_strided(self, device, dtype, op):
        for sample in first_samples(op, device, dtype, 1):
            self.assertEqual(call(op, on_tensors(strided, sample)), call(op, sample))


instantiate(TestUnary, globals())
