import numpy as np
import pytest

from gnnx.core.kernels import bfloat16, products, sparse

SHAPES = [(0, 64, 64), (1, 1, 1), (1, 64, 64), (13, 97, 64), (7, 65, 40), (151, 200, 128)]
DENSITIES = [0, 0.05, 0.5, 1]


def factors(density, *shapes):
    rng = np.random.default_rng(0)
    a, *others = (rng.standard_normal(shape, np.float32) for shape in shapes)
    a[rng.random(a.shape) >= density] = 0
    a[3:4, -1] = np.nan
    return a, *others


@pytest.mark.parametrize(("rows", "inner", "width"), SHAPES)
@pytest.mark.parametrize("density", DENSITIES)
@pytest.mark.parametrize("floor", [0.0, -np.inf])
def test_skipping_zeros_changes_no_bit_of_a_product(rows, inner, width, density, floor):
    a, b, bias, found = factors(density, (rows, inner), (inner, width), width, (rows, width))
    sparse.write_product(a, sparse.padded(b), bias, floor, found, None)
    np.testing.assert_array_equal(found, products.product(a, b, bias, floor))
    np.testing.assert_allclose(found, np.maximum(a @ b + bias, floor), atol=1e-4)


@pytest.mark.skipif(not bfloat16.SUPPORTED, reason="needs AVX-512 BF16")
@pytest.mark.parametrize(("rows", "inner", "width"), SHAPES)
@pytest.mark.parametrize("density", DENSITIES)
def test_nor_of_one_in_bf16(rows, inner, width, density):
    a, b, bias, found = factors(density, (rows, inner), (inner, width), width, (rows, width))
    paired = bfloat16.paired_rows(b)
    bfloat16.write_sparse_product(a, paired, bias, found)
    np.testing.assert_array_equal(found, bfloat16.product(a, paired, bias, -np.inf))
    np.testing.assert_allclose(found, a @ b + bias, atol=0.3)


@pytest.mark.parametrize("kernels", [products, sparse])
@pytest.mark.parametrize(("rows", "inner", "width"), SHAPES)
@pytest.mark.parametrize("density", DENSITIES)
def test_a_centred_product_equals_the_formula(kernels, rows, inner, width, density):
    a, b, centre, found = factors(density, (rows, inner), (rows, width), width, (inner, width))
    expected = found + a.T @ (b - centre)
    kernels.add_centred_product(a, b, centre, found, (b,))
    np.testing.assert_allclose(found, expected, atol=1e-4)
