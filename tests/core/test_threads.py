from threading import Barrier, get_ident

import pytest

from gnnx.core.threads import ahead, each, in_passes, side_by_side


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("count", [0, 1, 50])
def test_outcomes_keep_their_order(threads, count):
    with side_by_side(threads):
        assert (
            each(str, range(count)) == list(ahead(str, range(count))) == [*map(str, range(count))]
        )


def test_the_caller_is_one_of_the_threads():
    together = Barrier(3, timeout=30)
    with side_by_side(3):
        workers = each(lambda _: (together.wait(), get_ident())[1], range(3))
    assert len(set(workers)) == 3
    assert get_ident() in workers


def test_an_error_in_a_helper_reaches_the_caller():
    caller, together = get_ident(), Barrier(2, timeout=30)

    def work(_):
        together.wait()
        if get_ident() != caller:
            raise ValueError("from a helper")

    with side_by_side(2), pytest.raises(ValueError, match="from a helper"):
        each(work, range(2))


@pytest.mark.parametrize("threads", [1, 2, 3, 20])
@pytest.mark.usefixtures("small_passes_shared")
def test_each_pass_is_done_once_before_the_next_starts(threads):
    done = []
    with side_by_side(threads):
        in_passes(lambda first, last: done.extend(range(first, last)), 2, 8)
    assert sorted(done) == list(range(17))
    assert [task // 8 for task in done] == [0] * 8 + [1] * 8 + [2]


@pytest.mark.parametrize(
    ("parts", "threads", "shares"), [(8, 2, 1), (16, 2, 2), (16, 20, 2), (64, 20, 8), (64, 3, 3)]
)
def test_a_pass_takes_only_the_threads_that_repay_waking(parts, threads, shares):
    starts = []
    with side_by_side(threads):
        in_passes(lambda first, _: starts.append(first), 1, parts)
    assert sum(first < parts for first in starts) == shares


def test_work_within_work_does_not_wait_for_itself():
    with side_by_side(2):
        assert each(lambda n: sum(each(abs, range(n))), range(5)) == [0, 0, 1, 3, 6]
