"""Rotation vectors and matrices, in batches and quick enough for a control loop."""

import numpy as np

EYE = np.eye(3)
ROWS, COLUMNS = (2, 0, 1), (1, 2, 0)  # where x, y and z stand in a cross-product matrix


def to_matrix(vector: np.ndarray) -> np.ndarray:
    """The matrices `(..., 3, 3)` of rotation vectors `(..., 3)`, by Rodrigues' formula."""
    angle = np.maximum(length(vector), 1e-12)[..., None]
    cross = np.zeros((*vector.shape, 3))
    cross[..., ROWS, COLUMNS] = vector
    cross = (cross - cross.mT) / angle
    return EYE + np.sin(angle) * cross + (1 - np.cos(angle)) * (cross @ cross)


def to_vector(matrix: np.ndarray) -> np.ndarray:
    """The rotation vectors `(..., 3)`, no longer than π, of matrices `(..., 3, 3)`."""
    skew = (matrix - matrix.mT)[..., ROWS, COLUMNS] / 2
    sine, cosine = length(skew), (matrix.trace(axis1=-2, axis2=-1)[..., None] - 1) / 2
    axis = skew / np.maximum(sine, 1e-300)
    # At half a turn the skew part vanishes, and the symmetric part holds the axis.
    if (half := (cosine[..., 0] < -0.99)).any():
        outer = (matrix + matrix.mT)[half] / 2 - cosine[half][..., None] * EYE
        row = outer[np.arange(len(outer)), outer.diagonal(axis1=1, axis2=2).argmax(axis=1)]
        axis[half] = row / np.copysign(length(row), (row * skew[half]).sum(-1, keepdims=True))
    return axis * np.arctan2(sine, cosine)


def length(vector: np.ndarray) -> np.ndarray:
    """The lengths `(..., 1)` of vectors."""
    return np.sqrt((vector * vector).sum(axis=-1, keepdims=True))


def shorten(twist: np.ndarray, most: tuple[float, float]) -> np.ndarray:
    """`(..., 6)` with its translation and rotation cut to the lengths `most`, but not turned."""
    parts, limit = twist.reshape(*twist.shape[:-1], 2, 3), np.array(most)[:, None]
    return (parts * (limit / np.maximum(length(parts), limit))).reshape(twist.shape)
