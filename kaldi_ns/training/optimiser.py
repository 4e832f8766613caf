"""How every network here is optimised."""

import contextlib
from collections.abc import Iterable
from typing import Any

import torch

_RATE = 3e-3
_WEIGHT_DECAY = 0.03
_WARM_UP = 50  # Steps, or a tenth of a short training.
_COOLING = 0.4  # The last share of training, in which the rate falls to nothing.


class Optimiser:
    """Muon for the hidden matrices, which it trains in far fewer steps, and AdamW for the rest."""

    def __init__(
        self, model: torch.nn.Module, hidden: Iterable[torch.nn.Parameter], rate: float = _RATE
    ) -> None:
        self._parameters, self._rate, self.steps = list(model.parameters()), rate, 0
        self._emulates = not _has_bfloat16(self._parameters[0].device)
        matrices = [parameter for parameter in hidden if parameter.ndim == 2]
        rest = [p for p in self._parameters if not any(p is matrix for matrix in matrices)]
        self._parts: tuple[torch.optim.Optimizer, ...] = (
            torch.optim.Muon(matrices, weight_decay=_WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW(rest, betas=(0.9, 0.98), weight_decay=_WEIGHT_DECAY, fused=True),
        )

    def step(self, loss: torch.Tensor, done: float) -> None:
        """Descend on a loss, when the share `done` of training is over."""
        self.steps += 1
        rate = self._rate * min(max(self.steps / _WARM_UP, 10 * done), 1, (1 - done) / _COOLING)
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(self._parameters, 1.0, error_if_nonfinite=True)
        for part in self._parts:
            part.param_groups[0]["lr"] = rate
            with _SinglePrecision() if self._emulates else contextlib.nullcontext():
                part.step()
            part.zero_grad()

    def state(self) -> list[Any]:
        return [self.steps, *(part.state_dict() for part in self._parts)]

    def restore(self, state: list[Any]) -> None:
        self.steps = state[0]
        for part, stored in zip(self._parts, state[1:], strict=True):
            part.load_state_dict(stored)


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def mixed_precision(device: torch.device) -> torch.autocast:
    """Products in bfloat16, where the hardware has it. That doubles the speed of training."""
    return torch.autocast(device.type, torch.bfloat16, enabled=_has_bfloat16(device))


def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


class _SinglePrecision(torch.overrides.TorchFunctionMode):
    """Keeps Muon in float32. It always asks for bfloat16, which is very slow where emulated."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if kwargs and kwargs.get("dtype") is torch.bfloat16:
            kwargs = kwargs | {"dtype": torch.float32}
        return func(*args, **(kwargs or {}))
