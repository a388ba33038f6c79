import numpy as np
import pytest

from gnnx.core.metrics import confusion, mcc


def test_mcc_is_the_correlation_of_predictions_and_labels():
    predicted, labels = np.random.default_rng(0).random((2, 200)) < 0.3
    expected = np.corrcoef(predicted, labels)[0, 1]
    assert mcc(confusion(predicted, labels.astype(np.int8))) == pytest.approx(expected)


def test_counts_by_framework_leave_out_unknown_labels():
    predicted, labels = np.array([0, 1, 0, 1, 1, 1], bool), np.array([0, 0, 1, 1, -1, 1], np.int8)
    counts = confusion(predicted, labels, np.array([0, 4, 4, 6]))
    assert counts.tolist() == [[1, 1, 1, 1], [0, 0, 0, 0], [0, 0, 0, 1]]
    assert mcc(counts).tolist() == [0, 0, 0]


def test_large_counts_do_not_overflow():
    assert mcc(np.array([9, 1, 1, 9]) * 10**9) == pytest.approx(0.8)
