import numba
import numpy as np
import pytest

from unbraid.models.backends import simd


@numba.njit
def multiply(inputs, weights, outputs, rows, adding):
    simd.multiply(inputs, weights, outputs, rows, adding)


@numba.njit
def exp(power):
    return simd.exp(power)


@pytest.mark.parametrize("height", [1, 6, 14])
@pytest.mark.parametrize("width", [1, 16, 20, 64, 83, 240])
def test_a_product_is_numpys_and_writes_nothing_beyond_its_panels(height, width):
    random = np.random.default_rng(0)
    inputs, weight, bias = (random.standard_normal(shape, np.float32) for shape in [(height, 40), (width, 33), width])
    framed = np.ones((height + 2, width + 20), np.float32)
    multiply(inputs[:, 7:], simd.pack(weight, bias), framed[1:, 1:], height, True)
    np.testing.assert_allclose(framed - 1, np.pad(inputs[:, 7:] @ weight.T + bias, [(1, 1), (1, 19)]), atol=1e-4)


def test_the_exponential_is_close_saturates_and_keeps_a_nan():
    powers = np.linspace(-80, 80, 2001, dtype=np.float32)
    np.testing.assert_allclose([exp(power) for power in powers], np.exp(powers), rtol=1e-5)
    assert 0 <= exp(np.float32(-1e4)) < 1e-34
    assert 1e34 < exp(np.float32(np.inf)) < np.inf
    assert np.isnan(exp(np.float32(np.nan)))
