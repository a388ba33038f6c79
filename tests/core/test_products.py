import numpy as np
import pytest

from gnnx.core.kernels import bfloat16, products

NEEDS_BF16 = pytest.mark.skipif(not bfloat16.SUPPORTED, reason="needs AVX-512 BF16")


@pytest.mark.parametrize("kernels", [products, pytest.param(bfloat16, marks=NEEDS_BF16)])
@pytest.mark.parametrize("shape", [(0, 5, 3), (1, 1, 1), (13, 33, 7), (50, 128, 96), (7, 65, 40)])
@pytest.mark.parametrize("density", [0, 0.05, 0.5, 1])
def test_skipping_zeros_changes_no_bit_of_a_product(kernels, shape, density):
    rng, (rows, inner, width) = np.random.default_rng(0), shape
    a, b = (rng.standard_normal(size, np.float32) for size in ((rows, inner), (inner, width)))
    a[rng.random(a.shape) >= density] = 0
    a[3:4, -1] = np.nan
    bias, factor = np.ones(width, np.float32), b if kernels is products else bfloat16.paired_rows(b)
    found = kernels.sparse_product(a, factor, bias, -np.inf)
    np.testing.assert_array_equal(found, kernels.product(a, factor, bias, -np.inf))
    np.testing.assert_allclose(found, a @ b + bias, atol=1e-4 if kernels is products else 0.2)
