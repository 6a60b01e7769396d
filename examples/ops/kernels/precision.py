"""The dtypes that the operators compute in."""

import torch


def widen(x):
    """Half precision is computed in float32, and rounded once at the end."""
    return x.float() if x.dtype in (torch.float16, torch.bfloat16) else x
