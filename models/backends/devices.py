"""Chooses where the network runs."""

import ctypes
import sys

from ...schema import UnbraidError


def _gpus() -> int:
    """Without NVIDIA's driver there are none, and torch need not be loaded to say so."""
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return 0
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def resolve(device: str) -> str:
    kind, _, number = device.partition(":")
    if device == "auto":
        return "cuda" if _gpus() else "cpu"
    if device != "cpu" and not (kind == "cuda" and (number or "0").isdecimal()):
        raise UnbraidError(f'no device "{device}": give auto, cpu, cuda or cuda:N')
    if kind == "cuda" and int(number or 0) >= _gpus():
        raise UnbraidError(f"device {device} was asked for, but torch finds no such GPU here: use auto or cpu")
    return device


def prepare_to_train(device: str) -> str:
    import torch

    # Adam's moments of rare words decay into denormal numbers, which a CPU multiplies many times more slowly.
    torch.set_flush_denormal(True)
    return resolve(device)
