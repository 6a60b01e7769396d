import torch
from device_helpers import instantiate
from opinfo_helpers import DTYPES, call, first_samples, named, on_tensors, tolerances, widened
from torch.testing._internal.common_device_type import ops
from torch.testing._internal.common_utils import TestCase

MOVING = named("cat stack flip roll tril triu gather index_select permute reshape transpose diagonal repeat narrow")
COMPUTING = named("sum mean amax amin cumsum softmax log_softmax logsumexp outer dot mv mm bmm")


class TestOperators(TestCase):
    @ops(MOVING + COMPUTING, allowed_dtypes=DTYPES)
    def test_matches_double_precision(self, device, dtype, op):
        for sample in first_samples(op, device, dtype, 3):
            self.assertEqual(call(op, sample), call(op, on_tensors(widened, sample)), **tolerances(dtype))

    @ops(COMPUTING, allowed_dtypes=(torch.float64,))
    def test_gradient(self, device, dtype, op):
        for sample in first_samples(op, device, dtype, 2, requires_grad=True):

            def of_input(x, sample=sample):
                return op(x, *sample.args, **sample.kwargs)

            self.assertTrue(torch.autograd.gradcheck(of_input, sample.input))


instantiate(TestOperators, globals())
