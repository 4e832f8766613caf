import numpy as np
import pytest

from kaldi_ns._numeric.arrays import float32
from kaldi_ns._numeric.products import Layer


@pytest.mark.parametrize(("rows", "inner", "columns"), [(1, 1, 1), (3, 7, 65), (130, 224, 64)])
def test_a_product_is_that_of_floats_to_twelve_bits(rng, rows, inner, columns):
    x = float32(rng.normal(size=(rows, inner)) * rng.lognormal(0, 3, (rows, 1)))
    weights, bias = float32(rng.normal(size=(inner, columns))), float32(rng.normal(size=columns))
    error = Layer.of(weights, bias)(x) - (x.astype(float) @ weights + bias)
    assert np.abs(error / np.linalg.norm(x, axis=1, keepdims=True)).max() < 2e-3


@pytest.mark.parametrize("inner", [2, 2048])
def test_the_largest_sums_do_not_overflow(inner):
    ones = np.ones((inner, 1), np.float32)
    product = Layer.of(ones, ones[0] * 0)(float32([[1] * inner, [-1] * inner, [0] * inner]))
    np.testing.assert_allclose(product[:, 0], [inner, -inner, 0], rtol=2e-3)


def test_a_rows_result_does_not_depend_on_the_rows_beside_it(rng):
    x, layer = float32(rng.normal(size=(70, 33))), Layer.of(rng.normal(size=(33, 9)), np.ones(9))
    np.testing.assert_array_equal(np.vstack([layer(row[None]) for row in x]), layer(x))
