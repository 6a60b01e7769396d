import numpy as np
import torch
from device_helpers import instantiate
from helpers import FLOATS
from opinfo_helpers import DTYPES, call, first_samples, named, tolerances, widened
from torch.testing._internal.common_device_type import ops
from torch.testing._internal.common_utils import TestCase

BINARY = named("""
    add sub mul floor_divide copysign eq ne ge gt le lt maximum minimum logical_and logical_or logical_xor
    bitwise_and bitwise_or bitwise_xor gcd
""")


class TestBinary(TestCase):
    @ops([op for op in BINARY if op.ref], allowed_dtypes=DTYPES)
    def test_matches_numpy(self, device, dtype, op):
        for sample in first_samples(op, device, dtype, 3):
            with np.errstate(all="ignore"):
                expected = op.ref(widened(sample.input).numpy(), widened(sample.args[0]).numpy())
            self.assertEqual(widened(call(op, sample)), torch.as_tensor(expected), **tolerances(dtype))

    @ops(BINARY, allowed_dtypes=(*FLOATS, torch.int64))
    def test_out(self, device, dtype, op):
        for sample in first_samples(op, device, dtype, 2):
            expected = call(op, sample)
            out = torch.empty_like(expected)
            op(sample.input, *sample.args, **sample.kwargs, out=out)
            self.assertEqual(out, expected)


instantiate(TestBinary, globals())
