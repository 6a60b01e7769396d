"""Reductions and scans over the last dimension."""

import torch

from kernels.precision import widen


def logsumexp(x):
    wide = widen(x)
    top = wide.amax(-1)
    return (top + torch.log(torch.exp(wide - top.unsqueeze(-1)).sum(-1))).to(x.dtype)


def variance(x):
    wide = widen(x)
    return ((wide - wide.mean(-1, keepdim=True)).square().sum(-1) / (x.size(-1) - 1)).to(x.dtype)


def dot(x, y):
    return (widen(x) * widen(y)).sum(-1).to(x.dtype)


def cumsum(x):
    """A scan in log2(n) steps, each of which adds the values one stride back."""
    total, stride = widen(x), 1
    while stride < x.size(-1):
        total = torch.cat([total[..., :stride], total[..., stride:] + total[..., :-stride]], dim=-1)
        stride *= 2
    return total.to(x.dtype)
