"""Differential inverse kinematics."""

import numpy as np


def joint_step(jacobian: np.ndarray, twist: np.ndarray, damping: float = 1e-2) -> np.ndarray:
    """The change of joint angles that moves the tool by `twist`, by damped least squares.

    Args:
        jacobian: `(..., 6, joints)`, translation above rotation.
        twist: `(..., 6)`, a small displacement and rotation vector in the Jacobian's frame.
        damping: Bounds the step near singularities.
    """
    gram = jacobian @ jacobian.mT + damping**2 * np.eye(6)
    return (jacobian.mT @ np.linalg.solve(gram, twist[..., None]))[..., 0]
