from fractions import Fraction
from math import factorial

import mahotas
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from protpair.features.zernike import orders, zernike_moments
from zernike_definition import by_definition, radial


def test_order_30_has_240_moments():
    assert len(orders(30)) == 240
    assert orders(4) == [(1, 1), (2, 2), (3, 1), (3, 3), (4, 2), (4, 4)]


@pytest.mark.parametrize(("n", "m"), [(1, 1), (7, 3), (30, 2), (29, 1), (30, 30)])
def test_the_oracle_equals_the_factorial_formula_in_exact_arithmetic(n, m):
    radius = Fraction(19, 20)
    terms = (
        Fraction(factorial(n - s), factorial(s) * factorial((n + m) // 2 - s))
        * (-1) ** s * radius ** (n - 2 * s) / factorial((n - m) // 2 - s)
        for s in range((n - m) // 2 + 1)
    )  # fmt: skip
    assert radial(n, m, 0.95) == pytest.approx(float(sum(terms)), abs=1e-12)


@given(st.integers(1, 150), st.integers(1, 45))
@example(1, 30)
@example(2, 30)
@example(5000, 30)
def test_moments_equal_the_definition(length, order):
    profile = np.random.default_rng(length).integers(-12, 13, (length, 20), np.int8)
    ours = zernike_moments([profile], order)[0]
    np.testing.assert_allclose(ours, by_definition(profile, order), atol=1e-9, rtol=0)


def test_moments_equal_mahotas_on_a_square_of_positive_cells():
    image = np.random.default_rng(0).random((20, 20)) + 0.1
    theirs = mahotas.features.zernike_moments(image, 10, 30, cm=(9.5, 9.5))
    pairs = [(n, m) for n in range(31) for m in range(n % 2, n + 1, 2)]
    inside = np.hypot(*(np.indices((20, 20)) - 9.5)) <= 10
    # It divides by the image's sum where we multiply by a cell's area. Its factorials lose digits.
    ours = zernike_moments([image])[0] / 0.01 / image[inside].sum()
    np.testing.assert_allclose(ours, theirs[[m > 0 for _, m in pairs]], atol=1e-6)


def test_a_matrix_of_another_shape_is_refused():
    with pytest.raises(ValueError, match="L×20"):
        zernike_moments([np.zeros((5, 19))])
