import numpy as np
import pytest
from numpy.testing import assert_allclose

from models_core.kernels.triangular import SMALL, cholesky, invert_lower, lower_gram, times_lower

either_path = pytest.mark.parametrize("size", [SMALL, SMALL + 1])


@either_path
@pytest.mark.parametrize("layout", ["C", "F"])
def test_equals_numpy(size, layout):
    columns = np.random.default_rng(0).standard_normal((size, 7)).copy(layout)
    matrix = (columns @ columns.T + np.eye(size)).copy(layout)
    factor = np.linalg.cholesky(matrix).copy(layout)
    assert_allclose(cholesky(matrix), factor, atol=1e-10)
    assert_allclose(invert_lower(factor), np.linalg.inv(factor), atol=1e-10)
    assert_allclose(lower_gram(factor), np.tril(factor.T @ factor), atol=1e-10)
    assert_allclose(times_lower(factor, columns), factor @ columns, atol=1e-10)


@either_path
def test_a_matrix_that_is_not_positive_definite_is_refused(size):
    with pytest.raises(np.linalg.LinAlgError):
        cholesky(-np.eye(size))
