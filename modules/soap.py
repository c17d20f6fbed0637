"""SOAP (Vyas et al., 2024): Adam in the eigenbases of each weight matrix's gradients."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor

from modules.acceleration import has_bf16

LARGEST_SIDE = (
    512  # a longer side of a matrix is not rotated, as that would cost more than the rest
)
REFRESH_EVERY, WARM_UP = 16, 20  # steps
MOMENTUM, VARIANCE_DECAY, COVARIANCE_DECAY = 0.9, 0.99, 0.98


def rotate(x: Tensor, left: Tensor | None, right: Tensor | None, back: bool = False) -> Tensor:
    """Qₗᵀ X Qᵣ, or with `back` its inverse. An absent basis is the identity."""
    if left is not None:
        x = (left if back else left.T) @ x
    if right is not None:
        x = x @ (right.T if back else right)
    return x.float()


class SOAP(torch.optim.Adam):
    """Learns from inputs' faint directions as soon as from their strong ones.

    A convolution counts as a matrix with a row for each output channel. Biases and other vectors
    get plain Adam.
    """

    def __init__(self, params: Iterable[Any], lr: float, eps: float = 1e-8) -> None:
        super().__init__(params, lr, eps=eps, fused=True)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.ndim > 1 and weight.grad is not None:
                    direction = self._direction(self.state[weight], weight.grad.flatten(1))
                    weight.detach().sub_(direction.view(weight.shape), alpha=group["lr"])
                    weight.grad = None  # which hides it from Adam
        super().step()
        return loss

    def _direction(self, state: dict[str, Any], gradient: Tensor) -> Tensor:
        if not state:
            mean, variance = torch.zeros_like(gradient), torch.zeros_like(gradient)
            state.update(step=torch.tensor(0.0), mean=mean, variance=variance)
        step = int(state["step"].add_(1))
        state["mean"].lerp_(gradient, 1 - MOMENTUM)
        device = gradient.device.type
        with torch.autocast(device, torch.bfloat16, has_bf16(device), cache_enabled=False):
            left, right = (self._basis(state, gradient, side, step) for side in (0, 1))
            gradient, mean = rotate(torch.stack([gradient, state["mean"]]), left, right)
            state["variance"].lerp_(gradient.square(), 1 - VARIANCE_DECAY)
            spread = (state["variance"] / (1 - VARIANCE_DECAY**step)).sqrt_().add_(1e-7)
            gain = min(1, step / WARM_UP) / (1 - MOMENTUM**step)
            return rotate(mean.mul_(gain).div_(spread), left, right, back=True)

    def _basis(
        self, state: dict[str, Any], gradient: Tensor, side: int, step: int
    ) -> Tensor | None:
        """The eigenvectors of E GGᵀ for side 0 and of E GᵀG for side 1, the strongest first."""
        rows = gradient.T if side else gradient
        if len(rows) > LARGEST_SIDE:
            return None
        covariance, basis = f"covariance{side}", f"basis{side}"
        product = (rows @ rows.T).float()
        state.setdefault(covariance, product).lerp_(product, 1 - COVARIANCE_DECAY)
        if step == 1 or step % REFRESH_EVERY == 0:
            with torch.autocast(gradient.device.type, enabled=False):
                matrix = state[covariance] / (state[covariance].trace() + 1e-30)
                if step == 1:
                    state[basis] = torch.linalg.eigh(matrix.double()).eigenvectors.flip(1).float()
                else:  # one step of orthogonal iteration, which keeps each variance with its axis
                    image = matrix @ state[basis]
                    order = (state[basis] * image).sum(0).argsort(descending=True)
                    state["variance"] = state["variance"].index_select(side, order)
                    state[basis] = torch.linalg.qr(image[:, order]).Q
        return state[basis]
