"""Normalizations over the last dimension."""

import torch

from kernels.precision import widen


def softmax(x):
    wide = widen(x)
    weights = torch.exp(wide - wide.amax(-1, keepdim=True))
    return (weights / weights.sum(-1, keepdim=True)).to(x.dtype)


def layer_norm(x, eps=1e-5):
    wide = widen(x)
    centred = wide - wide.mean(-1, keepdim=True)
    return (centred * torch.rsqrt(centred.square().mean(-1, keepdim=True) + eps)).to(x.dtype)


def rms_norm(x, eps=1e-6):
    wide = widen(x)
    return (wide * torch.rsqrt(wide.square().mean(-1, keepdim=True) + eps)).to(x.dtype)
