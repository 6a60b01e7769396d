"""For the files that test torch's own operators through `op_db`."""

import itertools

import torch
from device_helpers import running_test
from helpers import FLOATS
from torch.testing._internal.common_methods_invocations import op_db
from torch.testing._internal.opinfo import core

DTYPES = (*FLOATS, torch.complex64, torch.int64)

core.extract_test_fn = running_test


def named(names):
    """The plain variant of each operator in `names`, which are separated by white space."""
    by_name = {op.name: op for op in op_db if not op.variant_test_name}
    return [by_name[name] for name in names.split()]


def first_samples(op, device, dtype, count, **options):
    """The first few of an operator's sample inputs, which keeps the suite quick."""
    return itertools.islice(op.sample_inputs(device, dtype, set_seed=False, **options), count)


def call(op, sample):
    return op(sample.input, *sample.args, **sample.kwargs)


def on_tensors(change, sample):
    """`sample` with `change` applied to each of its tensors."""
    return sample.transform(lambda value: change(value) if isinstance(value, torch.Tensor) else value)


def widened(tensor):
    """`tensor` on the CPU, in double precision where it is not integral."""
    if tensor.is_complex():
        return tensor.cpu().to(torch.complex128)
    return tensor.cpu().double() if tensor.is_floating_point() else tensor.cpu()


def tolerances(dtype):
    """Keyword arguments for `assertEqual`, for a result in `dtype` against one in double precision."""
    bound = {torch.float16: 1e-2, torch.bfloat16: 6e-2, torch.float64: 1e-7}.get(dtype, 1e-4)
    return {"atol": bound, "rtol": bound, "exact_dtype": False, "exact_device": False}
