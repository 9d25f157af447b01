"""Chooses where the network runs."""

import ctypes
import logging
import sys

from ...schema import UnbraidError
from ..interface import DeviceError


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
    found = resolve(device)
    try:
        (torch.ones(8, 8, device=found) @ torch.ones(8, 8, device=found)).sum().item()
    except RuntimeError as error:
        report_failure(describe_failure(found, "did not pass its trial", error), optional=device == "auto")
        return "cpu"
    return found


def describe_failure(device: str, how: str, error: Exception) -> str:
    return f"{device} {how}: {(str(error).strip() or type(error).__name__).splitlines()[0][:200]}"


def report_failure(failure: str, *, optional: bool) -> None:
    if not optional:
        raise DeviceError(failure) from None
    logging.getLogger("unbraid").warning("%s; going on with the CPU", failure)
