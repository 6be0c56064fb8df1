"""AdamW, with Muon (Jordan et al. 2024) for the convolutions, which then need fewer steps.

torch's own Muon takes only matrices, and works in bfloat16, which most processors emulate.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

WEIGHT_DECAY = 0.1
MOMENTUM = 0.9
WARM_UP_SHARE = 0.03
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


class Optimizer:
    def __init__(self, parameters: Iterable[nn.Parameter]) -> None:
        everything = list(parameters)
        self._kernels = [weight for weight in everything if weight.ndim == 4]
        self._velocities = [torch.zeros_like(kernel) for kernel in self._kernels]
        self._adam = torch.optim.AdamW([weight for weight in everything if weight.ndim < 4])

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Apply the gradients, and clear them."""
        self._adam.param_groups[0]["lr"] = rate
        self._adam.step()
        self._adam.zero_grad()
        for kernel, velocity in zip(self._kernels, self._velocities, strict=True):
            assert kernel.grad is not None
            velocity.lerp_(kernel.grad, 1 - MOMENTUM)
            update = _orthogonalized(kernel.grad.lerp(velocity, MOMENTUM).flatten(1))
            # This scale gives the update the size of Adam's, so that one rate serves both.
            kernel.mul_(1 - rate * WEIGHT_DECAY)
            kernel.sub_(update.view(kernel.shape), alpha=rate * 0.2 * max(update.shape) ** 0.5)
            kernel.grad = None

    def state_dict(self) -> dict[str, Any]:
        return {"adam": self._adam.state_dict(), "velocities": self._velocities}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._adam.load_state_dict(state["adam"])
        for velocity, saved in zip(self._velocities, state["velocities"], strict=True):
            velocity.copy_(saved)


def rate_share(done: float) -> float:
    """The learning rate rises, holds, and falls to nearly nothing as `done` goes from 0 to 1."""
    return min(done / WARM_UP_SHARE, 1, 1.5 * (1.01 - done))


def _orthogonalized(matrix: Tensor) -> Tensor:
    a, b, c = NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(gram.addmm(gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix
