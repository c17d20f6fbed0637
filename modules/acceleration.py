"""Uses bf16 and `torch.compile` where the machine has what they need."""

import warnings
from collections.abc import Callable
from typing import ParamSpec, TypeVar

import torch

P = ParamSpec("P")
R = TypeVar("R")


def has_bf16(device_type: str) -> bool:
    """Whether the hardware multiplies bf16 itself. Emulating it is slower than fp32."""
    if device_type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device_type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def compute_dtype(device_type: str) -> torch.dtype:
    """The type in which layers multiply here and now, and so the type to store their inputs in."""
    autocast = torch.is_autocast_enabled(device_type)
    return torch.get_autocast_dtype(device_type) if autocast else torch.get_default_dtype()


def compiled(function: Callable[P, R], wanted: bool | None, pays: bool) -> Callable[P, R]:
    """Compile if `wanted`. If that is None, compile where it `pays` and a compiler works."""
    if wanted is False or (wanted is None and not pays):
        return function
    # Small kernels run faster on one core than their data moves between two.
    chosen = torch.compile(function, dynamic=False, options={"cpp.min_chunk_size": 16_384})
    if wanted:
        return chosen

    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        nonlocal chosen
        try:
            return chosen(*args, **kwargs)
        except torch._dynamo.exc.ShortenTraceback as error:  # the base of all backend failures
            reason = str(error).strip().splitlines()[0]
            warnings.warn(f"running without torch.compile: {reason}", stacklevel=2)
            chosen = function
            return function(*args, **kwargs)

    return call
