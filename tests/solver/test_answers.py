from contextlib import contextmanager
from itertools import count, islice

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gnnx.argumentation import Framework, FrameworkError, clock, enumeration, parts, search, turns
from gnnx.solver import Answer, Count, Extension, solve, solving

SEEDS, SIZES = st.integers(0, 2**32), st.sampled_from([0, 1, 3, 5, 6, 7, 7, 8, 8])
SEMANTICS = st.sampled_from(["PR", "ST", "CO", "PR", "ST", "GR"])
PROBLEMS = st.sampled_from(["DC", "DS"])
FLOATING = Framework.of("abcd", [(0, 1), (1, 0), (0, 2), (1, 2), (2, 3)])


@contextmanager
def cramped(on=True, ticking=False):
    """Make a tiny framework stall, take turns and renew its solver as a hard one would."""
    with pytest.MonkeyPatch.context() as patch:
        if on:
            patch.setattr(parts, "SMALLEST_PART", 1)
            patch.setattr(search, "TOGETHER", 1)
            patch.setattr(search, "ALONE", 2)
            patch.setattr(turns, "TURN_SECONDS", 0)
            patch.setattr(enumeration, "QUESTIONS_PER_SOLVER", 1)
        if ticking:
            patch.setattr(clock, "monotonic", count().__next__)
        yield


def truth(extensions, problem, name):
    return (any if problem == "DC" else all)(name in each for each in extensions)


def pairs(number):
    return [(a, a ^ 1) for a in range(2 * number)]


@settings(max_examples=300)
@given(SEEDS, SIZES, PROBLEMS, SEMANTICS, st.booleans())
def test_answers_witnesses_and_reasons_match_the_definitions(
    judge, drawn, seed, size, problem, semantics, tight
):
    framework, task = drawn(seed, size), f"{problem}-{semantics}"
    rules = judge(framework)
    extensions = rules.extensions(semantics)
    with cramped(tight):
        answers = solve(framework, task)
        decisions = [solve(framework, task, name, explain=True) for name in framework.names]
    for name, decision in zip(framework.names, decisions, strict=True):
        accepted, why = truth(extensions, problem, name), decision.explanation
        assert answers[name] == (decision.accepted, decision.proven) == (accepted, True)
        if accepted == (problem == "DC"):
            assert frozenset(decision.witness) in extensions
            assert (name in decision.witness) == accepted
        else:
            assert decision.witness is None
        if why.no_extension:
            assert not extensions
        elif accepted:
            assert name in why.defenders
            assert rules.admissible(set(why.defenders))
            assert all({(a, t), (d, a)} <= rules.attacks for t, a, d in why.replies)
        else:
            assert name not in why.extension
            assert frozenset(why.extension) in extensions
            standing = {a for a, b in rules.attacks if b == name} - rules.targets(why.extension)
            assert set(why.unanswered) == standing


@settings(max_examples=300)
@given(
    SEEDS, SIZES, SEMANTICS, st.booleans(), st.sampled_from(["auto", "exact", "neural", "grounded"])
)
def test_extensions_are_exact_in_every_mode(judge, drawn, seed, size, semantics, tight, mode):
    framework = drawn(seed, size)
    expected = judge(framework).extensions(semantics)
    with cramped(tight):
        one, every, number = (
            solve(framework, f"{problem}-{semantics}", mode=mode) for problem in ("SE", "EE", "CE")
        )
        listed = [frozenset(each) for each in every]
    assert (set(listed), len(listed)) == (expected, len(expected))
    assert number == Count(len(expected), proven=True)
    assert one.proven
    assert frozenset(one.members) in expected if expected else one.members is None


@settings(max_examples=400)
@given(SEEDS, PROBLEMS, SEMANTICS, st.integers(0, 70), st.booleans())
def test_whenever_time_runs_out_what_is_called_proven_is_true(
    judge, drawn, seed, problem, semantics, ticks, tight
):
    framework, task = drawn(seed, 7), f"{problem}-{semantics}"
    extensions = judge(framework).extensions(semantics)
    with cramped(tight, ticking=True):
        auto, exact = (solve(framework, task, mode=m, timeout=ticks) for m in ("auto", "exact"))
        one = solve(framework, task, "1", timeout=ticks)
        number = solve(framework, f"CE-{semantics}", timeout=ticks)
    for name, answer in [*auto.items(), ("1", one)]:
        assert answer.accepted is not None
        assert not answer.proven or answer.accepted == truth(extensions, problem, name)
    for name, answer in exact.items():
        assert answer in [(truth(extensions, problem, name), True), (None, False)]
    assert one.witness is None or frozenset(one.witness) in extensions
    assert number in (Count(None, False), Count(len(extensions), True))


@pytest.mark.parametrize("semantics", ["CO", "PR", "ST"])
def test_larger_lists_hold_only_extensions_and_agree_with_the_count(judge, drawn, semantics):
    for seed in range(8):
        framework = drawn(seed, 20)
        listed, rules = list(solve(framework, f"EE-{semantics}")), judge(framework)
        assert len(set(listed)) == len(listed) == solve(framework, f"CE-{semantics}").count
        assert all(rules.is_extension(each, semantics) for each in listed[:100])


def test_a_count_multiplies_over_components_and_a_list_is_lazy():
    framework = Framework.of(400, pairs(200))
    assert solve(framework, "CE-CO").count == 3**200
    assert len(set(islice(solve(framework, "EE-PR"), 5))) == 5


def test_a_list_that_is_cut_short_says_so():
    with pytest.raises(TimeoutError):
        list(solve(Framework.of(100, pairs(50)), "EE-ST", timeout=0.05))
    assert solve(FLOATING, "SE-PR", timeout=0) == Extension(None, proven=False)


def test_the_grounded_mode_proves_less_under_stable_semantics():
    """a attacks b, and c attacks itself, so there is no stable extension."""
    framework = Framework.of("abc", [(0, 1), (2, 2)])
    yes, no = Answer(True, True), Answer(False, True)
    guessed_yes, guessed_no = Answer(True, False), Answer(False, False)
    assert {
        task: list(solve(framework, task, mode="grounded").values())
        for task in ("DS-PR", "DS-CO", "DS-ST", "DC-ST")
    } == {
        "DS-PR": [yes, no, guessed_no],
        "DS-CO": [yes, no, no],
        "DS-ST": [yes, guessed_no, guessed_no],
        "DC-ST": [guessed_yes, no, guessed_no],
    }


@pytest.mark.parametrize(("stuck", "guesses"), [(True, [False, True]), (False, [False])])
def test_extensions_met_change_the_grounded_guess_only_where_search_is_stuck(
    stuck, guesses, monkeypatch
):
    monkeypatch.setattr(solving, "by_network", lambda *_: np.full(4, np.nan))
    with cramped(stuck, ticking=True):
        answers = [solve(FLOATING, timeout=ticks)["d"] for ticks in range(60)]
    assert list(dict.fromkeys(answers)) == [*((guess, False) for guess in guesses), (True, True)]


def test_a_grounded_argument_is_defended_without_a_circle():
    framework = Framework.of("abc", [(0, 1), (1, 0), (2, 1)])
    assert solve(framework, "DS-GR", "a", explain=True).explanation.replies == (("a", "b", "c"),)


@pytest.mark.parametrize("task", ["DC-PR", "DS-PR"])
def test_a_hard_core_does_not_starve_easy_arguments_of_its_own_component(task):
    """The clock counts glances at it, so the outcome does not depend on the machine."""
    core, random = 600, np.random.default_rng(0)
    fringe = [(core + a, core + b) for a, b in pairs(5)] + [(core + a, a) for a in range(10)]
    framework = Framework.of(core + 10, [*random.integers(core, size=(12_000, 2)), *fringe])
    with cramped(on=False, ticking=True):
        answers = solve(framework, task, mode="exact", timeout=core + 150)
    assert answers.accepted[core:].tolist() == [task == "DC-PR"] * 10
    assert not answers.proven.all()


def test_a_hard_component_does_not_hide_that_a_larger_one_has_no_stable_extension():
    hard = np.random.default_rng(0).integers(1000, size=(30_000, 2))
    odd_cycle = 1000 + np.column_stack([np.arange(1001), np.roll(np.arange(1001), 1)])
    answers = solve(Framework.of(2001, [*hard, *odd_cycle]), "DS-ST", mode="exact")
    assert answers.no_extension
    assert set(answers.values()) == {(True, True)}


def test_an_answer_cannot_be_mistaken_for_a_truth_value():
    for answer in (solve(FLOATING)["a"], solve(FLOATING, argument="a")):
        with pytest.raises(TypeError, match="accepted"):
            bool(answer)


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"task": "DS-ID"}, "Choices: DC-CO"),
        ({"mode": "fast"}, "Choices: auto, exact, neural, grounded"),
        ({"timeout": float("nan")}, "0 or more seconds"),
        ({"task": "SE-PR", "argument": "a"}, "takes no argument"),
        ({"argument": "A"}, "Did you mean 'a'"),
        ({"explain": True}, "Name the argument"),
    ],
)
def test_a_bad_request_names_its_cause(request_, message):
    with pytest.raises(FrameworkError, match=message):
        solve(FLOATING, **request_)
