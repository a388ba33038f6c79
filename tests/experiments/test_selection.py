import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gnnx.core.jobs import Epoch, merit
from gnnx.experiments import selection

FIGURE = st.sampled_from([0.0, 0.25, 0.5])


def row(fold, epoch, score, loss=0.0, test=0.0):
    return Epoch(0, fold, epoch, 0.0, 0.0, loss, score, test)


def table(*trials):
    return pl.concat(selection.frame(rows, number) for number, rows in enumerate(trials))


@given(st.lists(st.tuples(FIGURE, FIGURE, FIGURE), min_size=12, max_size=12))
def test_each_fold_takes_its_earliest_row_of_greatest_merit(figures):
    rows = [row(i % 2, 1 + i // 2 % 3, *figure) for i, figure in enumerate(figures)]
    expected = []
    for fold in (0, 1):
        best = max(range(fold, 12, 2), key=lambda i: merit(rows[i]))
        expected.append((best // 6, rows[best].epoch))
    chosen = selection.choose(table(rows[:6], rows[6:]).reverse(), "nested")
    assert chosen.select("trial", "epoch").rows() == expected


def test_under_paper_all_folds_follow_the_mean():
    spiky = [row(0, 1, 1.0), row(1, 1, 0.0), row(0, 2, 0.0), row(1, 2, 1.0)]
    steady = [row(0, 1, 0.1), row(1, 1, 0.1), row(0, 2, 0.6), row(1, 2, 0.6)]
    rows = table(spiky, steady)
    assert selection.choose(rows, "paper").select("trial", "epoch").rows() == [(1, 2), (1, 2)]
    assert selection.choose(rows, "nested").select("trial", "epoch").rows() == [(0, 1), (0, 2)]


def test_under_paper_each_repeat_takes_its_own_epoch_and_all_one_trial():
    def trial(*repeats):
        return [
            row(0, epoch, score)._replace(repeat=repeat)
            for repeat, scores in enumerate(repeats)
            for epoch, score in enumerate(scores, 1)
        ]

    rows = table(trial([0.9, 0.6], [0.6, 0.6]), trial([0.8, 0.1], [0.1, 0.8]))
    assert selection.choose(rows, "paper").select("trial", "epoch").rows() == [(1, 1), (1, 2)]


def test_a_score_that_is_no_number_is_never_chosen():
    rows = table([row(0, 1, float("nan")), row(0, 2, 0.5, float("nan")), row(0, 3, 0.5, 9.0)])
    assert selection.choose(rows, "nested")["epoch"].to_list() == [3]


def test_scores_are_means_over_the_folds():
    scores = table([row(0, 1, 0.2, test=0.5), row(1, 1, 0.4, test=1.0)]).select(selection.scores())
    assert scores.row(0, named=True) == pytest.approx(
        {"validation_score": 0.3, "validation_loss": 0, "test_score": 0.75, "test_std": 0.25}
    )
