"""Element-wise activations."""

import math

import torch

from kernels.precision import widen


def silu(x):
    wide = widen(x)
    return (wide * torch.sigmoid(wide)).to(x.dtype)


def gelu(x):
    wide = widen(x)
    return (0.5 * wide * (1 + torch.erf(wide / math.sqrt(2)))).to(x.dtype)


def softplus(x):
    wide = widen(x)
    return (wide.clamp(min=0) + torch.log1p(torch.exp(-wide.abs()))).to(x.dtype)


def hardswish(x):
    wide = widen(x)
    return (wide * (wide + 3).clamp(0, 6) / 6).to(x.dtype)


def leaky_relu(x, slope=0.01):
    wide = widen(x)
    return torch.where(wide > 0, wide, wide * slope).to(x.dtype)
