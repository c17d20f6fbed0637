"""Seeing and acting in the frame of a flat object that keypoints mark.

A push does the same wherever the object lies, so in its frame each demonstration serves for all of
its poses.
"""

import torch
from torch import Tensor, nn

from modules.imitation.actions import Actions
from modules.nn.encoder import FUSED, Encoder, Readings, Tokens
from vtdata.errors import require, require_positive
from vtdata.schema import Schema
from vtdata.window import Window


def heading(keypoints: Tensor) -> Tensor:
    """The unit vector `(..., 2)` from the centre of points `(..., K, 2)` towards the first."""
    return nn.functional.normalize(keypoints[..., 0, :] - keypoints.mean(-2), dim=-1)


def turned(points: Tensor, direction: Tensor, sense: int) -> Tensor:
    """Points `(..., 2)`, turned by a unit vector's angle if `sense` is 1, and back if it is -1."""
    (x, y), cos, sin = points.unbind(-1), direction[..., 0], sense * direction[..., 1]
    return torch.stack([cos * x - sin * y, sin * x + cos * y], dim=-1)


class KeypointEncoder(Encoder):
    """One token, from an MLP over the object's pose and the robot's place as the object sees it.

    Args:
        schema: The sensors `keypoints` `(K, 2)` and `proprio` `(2,)`, in the same unit.
        window: How their readings are windowed, which is alike for both.
        width: The size of the token and of the MLP's layers.
        depth: How many layers that has.
    """

    def __init__(self, schema: Schema, window: Window, width: int = 256, depth: int = 2) -> None:
        super().__init__(schema, window)
        _require_planar(self.schema)
        require(len(self.schema) == 2, "choose the `sensors` keypoints and proprio alone")
        alike = window.axis("keypoints") == window.axis("proprio")
        require(alike, "keypoints and proprio need the same history")
        require_positive(width=width, depth=depth)
        self.frames = window.history.get("proprio", 1)
        layers: list[nn.Module] = [nn.Linear(12 + 2 * (self.frames - 1), width)]
        for _ in range(depth - 1):
            layers += [nn.SiLU(), nn.Linear(width, width)]
        self.mlp = nn.Sequential(*layers, nn.SiLU())

    def encode(self, inputs: dict[str, Tensor]) -> Tokens:
        require(len(inputs) == 2, "this encoder needs both keypoints and proprio")
        points, robot = (self.normaliser.inverse(x, inputs[x]) for x in ("keypoints", "proprio"))
        points = self.latest("keypoints", points)
        robot = robot.view(len(robot), self.frames, 2)
        centre, direction = points.mean(1), heading(points)
        middle = self.normaliser.inverse("keypoints", torch.zeros_like(centre))
        spread = self.normaliser.spread("keypoints").mean()
        now = robot[:, -1]
        seen = torch.cat(
            [
                torch.stack([now - centre, middle - centre], dim=1),
                4 * robot.diff(dim=1),  # a step is short beside the table
            ],
            dim=1,
        )
        features = [
            2 * turned(seen, direction[:, None], -1).flatten(1) / spread,
            (centre - middle) / spread,
            (now - middle) / spread,
            2 * direction,
            turned(direction, direction, 1),
        ]
        return Tokens(self.mlp(torch.cat(features, dim=1))[:, None], (FUSED,))


class KeypointActions(Actions):
    """Positions in the plane, as offsets from the robot along the object's axes.

    Args:
        schema: The sensors `keypoints` `(K, 2)` and `proprio` `(2,)`, and `action` `(2,)`.
    """

    def __init__(self, schema: Schema) -> None:
        super().__init__(schema)
        _require_planar(schema)
        require(self.size == 2, f"the action must be a point in the plane, not {self.size} numbers")

    def origin(self, readings: Readings) -> Tensor:
        """The robot's place and the object's heading, `(B, 4)`."""
        direction = heading(self.latest(readings, "keypoints"))
        return torch.cat([self.latest(readings, "proprio"), direction], dim=1)

    def offsets(self, chunks: Tensor, origin: Tensor) -> Tensor:
        return turned(chunks - origin[:, None, :2], origin[:, None, 2:], -1)

    def decode(self, chunks: Tensor, origin: Tensor) -> Tensor:
        return turned(self.scale.inverse(chunks), origin[:, None, 2:], 1) + origin[:, None, :2]


def _require_planar(schema: Schema) -> None:
    points, robot = (schema.select([name])[name].shape for name in ("keypoints", "proprio"))
    planar = len(points) == 2 and points[0] > 1 and points[1:] == robot == (2,)
    require(planar, f"keypoints must be (K, 2) and proprio (2,), not {points} and {robot}")
