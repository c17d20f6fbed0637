"""Force-mixed position-based impedance control (PBIC): Algorithm 1 of M²-ResiPolicy."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Polynomial

from vtdata.errors import require, require_positive
from vtdata.robot.rotations import shorten, to_matrix, to_vector

Pair = tuple[float, float]
"""A value for translation, in newtons and metres, and one for rotation, in N m and radians."""


class Pose(NamedTuple):
    """Positions `(..., 3)` and rotation matrices `(..., 3, 3)` in the robot's base frame."""

    position: np.ndarray
    axes: np.ndarray


@dataclass(frozen=True)
class Impedance:
    """Turns a reference pose into a command for a position servo, which yields to contact.

    It keeps no state. Each tick, the caller does:

        felt = impedance.smooth(felt, wrench)
        command = impedance.command(reference, pose, velocity, felt)

    Wrenches act on the tool, about its centre point. They and velocities are `(..., 6)`, in the
    base frame. Gains that `pole` finds unstable, in free space or against any contact up to
    `stiffest`, are refused.

    Args:
        stiffness: K, of the virtual spring from the tool to the reference.
        damping: D, of the virtual damper on the tool.
        admittance: A, the offset for a unit of virtual wrench.
        force_mix: k_f, the measured wrench's share of the virtual one.
        max_offset: The furthest that the command is moved, and turned, from the reference.
        smoothing: The time constant of the low-pass filter on the wrench, in seconds; 0 for none.
        rate: Ticks a second.
        stiffest: The stiffest contact that the tool will meet, in series with the arm itself.
        servo_lag: The time constant with which the arm follows a command, in seconds.
        delay: How many whole ticks pass between a measurement and the command's taking effect.
    """

    stiffness: Pair = (2000.0, 40.0)
    damping: Pair = (30.0, 0.6)
    admittance: Pair = (1.2e-3, 0.06)
    force_mix: float = 0.6
    max_offset: Pair = (0.02, 0.1)
    smoothing: float = 0.1
    rate: float = 125.0
    stiffest: Pair = (30_000.0, 100.0)
    servo_lag: float = 0.04
    delay: int = 1

    def __post_init__(self) -> None:
        for name in ("stiffness", "damping", "admittance", "max_offset", "stiffest"):
            pair = np.array(getattr(self, name), float)
            require(
                pair.shape == (2,) and bool(np.isfinite(pair).all() and (pair >= 0).all()),
                f"{name} must be [translation, rotation], finite and not negative, not {pair}",
            )
        require_positive(rate=self.rate, servo_lag=self.servo_lag, max_offset=min(self.max_offset))
        require(0 <= self.force_mix <= 1, f"force_mix must be from 0 to 1, not {self.force_mix}")
        require(self.smoothing >= 0 and self.delay >= 0, "smoothing and delay must not be negative")
        for part, (name, unit) in enumerate((("translation", "N/m"), ("rotation", "N m/rad"))):
            for contact in np.linspace(0, self.stiffest[part], 9):
                require(
                    (pole := self.pole(contact, part)) < 1,
                    f"the gains are unstable in {name} against a contact of {contact:g} {unit}: at "
                    f"{self.rate:g} Hz an error grows {pole:.3f} times a tick; lower admittance",
                )

    @property
    def compliance(self) -> np.ndarray:
        """How far the tool gives way to a steady unit of wrench along each axis, `(6,)`."""
        stiffness, _, admittance = self._gains
        return admittance * self.force_mix / (1 + admittance * (1 - self.force_mix) * stiffness)

    def smooth(self, felt: np.ndarray, wrench: np.ndarray) -> np.ndarray:
        """The filtered wrench, from that of the tick before and a new measurement."""
        return wrench + self._decay(self.smoothing) * (felt - wrench)

    def command(self, reference: Pose, pose: Pose, velocity: np.ndarray, felt: np.ndarray) -> Pose:
        """The pose to send to the servo."""
        stiffness, damping, admittance = self._gains
        turn = to_vector(reference.axes @ pose.axes.mT)
        error = np.concatenate([reference.position - pose.position, turn], axis=-1)
        attractor = stiffness * error - damping * velocity
        virtual = (1 - self.force_mix) * attractor + self.force_mix * felt
        offset = shorten(admittance * virtual, self.max_offset)
        return Pose(
            reference.position + offset[..., :3], to_matrix(offset[..., 3:]) @ reference.axes
        )

    def pole(self, contact: float, part: int = 0) -> float:
        """The largest pole's modulus, against a spring in translation (`part` 0) or rotation (1).

        Along one axis the servo is x' = p x + (1 - p) u, the filter f' = q f - (1 - q) contact x',
        and the velocity the last tick's. The loop is stable if this is under 1.
        """
        z, p, q = Polynomial([0, 1]), self._decay(self.servo_lag), self._decay(self.smoothing)
        attractor = self.stiffness[part] * z + self.damping[part] * self.rate * (z - 1)
        virtual = (1 - self.force_mix) * attractor * (z - q)
        virtual += self.force_mix * contact * (1 - q) * z**2
        loop = z ** (1 + self.delay) * (z - p) * (z - q) + (1 - p) * self.admittance[part] * virtual
        return float(np.abs(loop.roots()).max())

    @cached_property
    def _gains(self) -> np.ndarray:
        return np.repeat([self.stiffness, self.damping, self.admittance], 3, axis=1)

    def _decay(self, lag: float) -> float:
        """What a tick leaves of a first-order lag's error."""
        return float(np.exp(-1 / (self.rate * lag))) if lag else 0.0
