"""The singular value decomposition, for matrices with many equal singular values."""

import numpy as np
import scipy


def svd(matrix: np.ndarray, *, full_matrices: bool = False) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """LAPACK's quick method now and then fails on those of a balanced design; its slow one does not."""
    try:
        left, sizes, right = np.linalg.svd(matrix, full_matrices=full_matrices)
    except np.linalg.LinAlgError:
        left, sizes, right = scipy.linalg.svd(matrix, full_matrices=full_matrices, lapack_driver="gesvd")
    return left, sizes, right
