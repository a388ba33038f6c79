import json
from itertools import combinations
from time import monotonic

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gnnx.argumentation import (
    IN,
    OUT,
    TASKS,
    UNKNOWN,
    Framework,
    FrameworkError,
    acceptance,
    clock,
    grounded_labelling,
    labellings,
    parts,
    read_framework,
    search,
    turns,
)


@st.composite
def frameworks(draw, largest=8):
    size = draw(st.integers(0, largest))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    attacks = rng.random((size, size)) < draw(st.sampled_from([0.08, 0.15, 0.3]))
    mutual = attacks & (rng.random((size, size)) < draw(st.sampled_from([0, 0.5, 0.9])))
    return Framework.of(size, np.argwhere(attacks | mutual.T))


def extensions(framework):
    """Dung's definitions, over all subsets."""
    everyone, attacks = set(range(framework.size)), framework.attacks.tolist()
    complete, stable = [], []
    for members in (set(c) for k in range(len(everyone) + 1) for c in combinations(everyone, k)):
        attacked = {b for a, b in attacks if a in members}
        defended = everyone - {b for a, b in attacks if a not in attacked}
        if members == defended and not members & attacked:
            complete.append(members)
        if members == everyone - attacked:
            stable.append(members)
    preferred = [one for one in complete if not any(one < other for other in complete)]
    return {"CO": complete, "ST": stable, "PR": preferred, "GR": [min(complete, key=len)]}


def by_brute_force(framework):
    found = extensions(framework)
    return {
        task: [
            int((any if task[:2] == "DC" else all)(a in each for each in found[task[3:]]))
            for a in range(framework.size)
        ]
        for task in TASKS
    }


def listed(answers):
    return {task: labels.tolist() for task, labels in answers.items()}


def side_by_side(*pieces):
    starts = np.cumsum([0, *(piece.size for piece in pieces)])
    attacks = [piece.attacks + start for piece, start in zip(pieces, starts, strict=False)]
    return Framework.of(starts[-1], np.concatenate(attacks))


def hard():
    rng = np.random.default_rng(0)
    return Framework.of(1500, rng.integers(1500, size=(25_000, 2)))


@settings(max_examples=400)
@given(frameworks(), st.permutations(TASKS), st.integers(1, 8))
def test_any_tasks_in_any_order_match_brute_force(framework, order, count):
    expected = by_brute_force(framework)
    assert listed(acceptance(framework, order[:count])) == {t: expected[t] for t in order[:count]}


@settings(max_examples=150)
@given(frameworks(4), frameworks(4), st.integers(1, 4))
def test_solving_in_parts_and_in_short_slices_changes_nothing(one, other, smallest):
    framework = side_by_side(one, other)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parts, "SMALLEST_PART", smallest)
        patch.setattr(labellings, "PROPAGATIONS", 20)
        patch.setattr(search, "TOGETHER", 1)
        patch.setattr(search, "ALONE", 1)
        patch.setattr(turns, "TURN_SECONDS", 0)
        assert listed(acceptance(framework)) == by_brute_force(framework)


@settings(max_examples=200)
@given(frameworks(4), frameworks(4), st.permutations(TASKS), st.integers(0, 80))
def test_whenever_time_runs_out_no_answer_is_wrong(one, other, order, ticks):
    framework = side_by_side(one, other)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parts, "SMALLEST_PART", 1)
        patch.setattr(clock, "monotonic", iter(range(10**9)).__next__)
        answers = acceptance(framework, order, timeout=ticks)
    for task, expected in by_brute_force(framework).items():
        assert ((answers[task] == expected) | (answers[task] == UNKNOWN)).all()


@given(frameworks())
def test_the_grounded_labelling_rejects_what_its_extension_attacks(framework):
    labels, (extension,) = grounded_labelling(framework), extensions(framework)["GR"]
    assert set(np.flatnonzero(labels == IN)) == extension
    assert set(np.flatnonzero(labels == OUT)) == {b for a, b in framework.attacks if a in extension}


def test_a_long_chain_alternates():
    size = 100_000
    chain = Framework.of(size, np.stack([np.arange(size - 1), np.arange(1, size)], axis=1))
    assert grounded_labelling(chain).tolist() == [IN, OUT] * (size // 2)


def test_a_floating_argument_is_sceptically_preferred_and_not_grounded():
    framework = Framework.of("abcd", [(0, 1), (1, 0), (0, 2), (1, 2), (2, 3)])
    answers = listed(acceptance(framework))
    assert (answers["DS-PR"], answers["DS-CO"]) == ([0, 0, 0, 1], [0, 0, 0, 0])


def test_one_odd_cycle_makes_stable_acceptance_vacuous_everywhere():
    answers = listed(acceptance(Framework.of(3, [(0, 1), (2, 2)])))
    assert (answers["DS-ST"], answers["DC-ST"]) == ([1, 1, 1], [0, 0, 0])


def test_the_time_limit_holds_inside_a_hard_call_and_keeps_the_easy_part():
    start = monotonic()
    answers = acceptance(side_by_side(hard(), Framework.of(2, [(0, 1), (1, 0)])), ["DC-PR"], 0.5)
    assert monotonic() - start < 20  # unbounded, it takes hours
    assert UNKNOWN in answers["DC-PR"][:-2]
    assert answers["DC-PR"][-2:].tolist() == [1, 1]


def test_an_unknown_task_lists_the_choices():
    with pytest.raises(FrameworkError, match="DS-PR"):
        acceptance(Framework.of(1), ["DS-ID"])


@pytest.mark.parametrize("attacks", [[(0, 2)], [(-1, 0)], [0, 1], [(0, 1, 1)]])
def test_attacks_must_be_pairs_of_positions(attacks):
    with pytest.raises(FrameworkError, match="pairs of positions"):
        Framework.of(2, attacks)


@pytest.mark.parametrize(
    ("folder", "timeout", "least_solved"),
    [("kwt", None, 1), ("many-extensions", None, 1), ("iccma", 0.15, 0.5)],
)
def test_answers_match_every_labels_file(shared_data, folder, timeout, least_solved):
    """Of a hard file only the answers proven in time are compared; the benchmark does them all."""
    solved = []
    for labels in (shared_data / "af" / folder).rglob("*.labels.json"):
        (path,) = labels.parent.glob(labels.name.removesuffix("labels.json") + "*.gz")
        framework, reference = read_framework(path), json.loads(labels.read_text())
        tasks = [task for task in TASKS if task in reference]
        for task, answers in acceptance(framework, tasks, timeout).items():
            expected = np.isin(framework.names, reference[task])
            assert ((answers == expected) | (answers == UNKNOWN)).all(), (path.name, task)
            solved.append(UNKNOWN not in answers)
    assert np.mean(solved) >= least_solved
