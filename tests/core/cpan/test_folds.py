import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gnnx.core.cpan.folds import draw_folds
from gnnx.core.data import Split
from gnnx.core.errors import InputError
from gnnx.core.run import GraphRun


def folds_of(targets, fixed=None, **settings):
    return draw_folds(GraphRun(dataset="", **settings), np.array(targets), fixed)


@given(st.lists(st.integers(0, 3), min_size=10, max_size=90), st.integers(2, 10))
def test_folds_partition_the_set_and_keep_its_proportions(targets, k):
    splits, targets = [fold.split for fold in folds_of(targets, folds=k)], np.array(targets)
    assert sorted(np.concatenate([s.test for s in splits])) == list(range(len(targets)))
    for split in splits:
        parts = split.train, split.validation, split.test
        assert all(map(len, parts))
        assert sorted(np.concatenate(parts)) == list(range(len(targets)))
        counts = np.bincount(targets[split.test], minlength=4)
        assert (abs(counts - np.bincount(targets, minlength=4) / k) < 1).all()


def test_the_only_graph_of_a_class_is_never_spent_on_validation():
    for before in range(3, 20):
        folds = folds_of([0] * before + [1] + [2] * 9, folds=3)
        assert all(before not in fold.split.validation for fold in folds)


def test_repeats_differ_and_max_folds_keeps_the_first():
    whole, few = (folds_of([0, 1] * 30, repeats=2, max_folds=most) for most in (None, 1))
    assert [fold[:2] for fold in few] == [(0, 0), (1, 0)]
    assert np.array_equal(few[1].split.test, whole[10].split.test)
    assert not np.array_equal(few[0].split.test, few[1].split.test)


def test_the_paper_protocol_trains_on_the_validation_part_and_chooses_on_the_test():
    fixed = (Split(np.array([0, 1]), np.array([2]), np.array([3])),) * 2
    split = folds_of([0, 1, 0, 1], fixed, folds=2, protocol="paper")[0].split
    assert (split.train.tolist(), split.validation.tolist()) == ([0, 1, 2], [3])


def test_more_folds_than_graphs_are_refused():
    with pytest.raises(InputError, match="only 4 graphs"):
        folds_of([0, 1, 0, 1])
