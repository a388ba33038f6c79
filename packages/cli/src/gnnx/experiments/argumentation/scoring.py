"""Running the rows on the columns. Every figure is later a view of these counts and times."""

from collections.abc import Callable, Sequence
from functools import partial
from time import perf_counter
from typing import NamedTuple

import numpy as np
import polars as pl
from loky import cpu_count

from gnnx.argumentation import IN, UNKNOWN, Framework, acceptance, grounded_labelling
from gnnx.core.agnn.blocks import runs_of
from gnnx.core.agnn.inference import infer
from gnnx.core.agnn.saved import Model
from gnnx.core.arrays import Ints
from gnnx.core.data import Frameworks, Task
from gnnx.core.metrics import confusion, mcc
from gnnx.datasets.frameworks.labelled import unpack
from gnnx.experiments.argumentation.columns import SEED, Column
from gnnx.experiments.argumentation.rows import BASELINE, Row
from gnnx.experiments.argumentation.solver_rows import MODES, SolverRows
from gnnx.experiments.progress import displayed

COUNTS = ("tn", "fp", "fn", "tp")
EXACT = "exact solver"
# Arguments and attacks scored between two reports of progress.
PIECE = 200_000


class Timing(NamedTuple):
    """How many frameworks of each set are timed, and the exact solver's seconds for each."""

    frameworks: int
    timeout: float


class Scores(NamedTuple):
    """frameworks: Counts for each model, seed, dataset and framework. The solver's rows
        also count the arguments that are `proven`.

    steps: Pooled MCC for each model, seed, dataset and step.
    times: Seconds for each model, dataset and timed framework.
    failed: The cause, for each row that could not be scored. It is in none of the frames.
    """

    frameworks: pl.DataFrame
    steps: pl.DataFrame
    times: pl.DataFrame
    failed: dict[str, str]


def score(
    rows: Sequence[Row],
    columns: Sequence[Column],
    task: Task,
    timing: Timing,
    progress: bool,
    solver: SolverRows | None = None,
) -> Scores:
    counts, steps, times, failed = [], [], [], dict[str, str]()
    models = [(row.name, model) for row in rows for model in row.models]
    modes = MODES if solver else ()
    total = (len(models) + len(modes)) * sum(int(_work(column.data)[-1]) for column in columns)
    with displayed("Scoring", total, shown=progress) as display:
        for column in columns:
            for name, model in models:
                advance = partial(display.advance, detail=f"{name} on {column.name}")
                try:
                    last, by_step = _network_counts(model, column, task, advance)
                except Exception as error:  # a plugin's fault, which must not cost the other rows
                    failed.setdefault(name, f"on {column.name}, {type(error).__name__}: {error}")
                    continue
                counts.append(_counts_frame(name, model.run.seed, column, last))
                keys = {"model": name, "seed": model.run.seed, "dataset": column.name}
                curve = {"step": np.arange(len(by_step)) + 1, "mcc": mcc(by_step)}
                steps.append(pl.DataFrame(keys | curve, schema_overrides={"seed": pl.Int64}))
            counts.append(_counts_frame(BASELINE, 0, column, _grounded_counts(column.data, task)))
            for mode in modes:
                assert solver
                advance = partial(display.advance, detail=f"{mode} on {column.name}")
                counts.append(_solver_frame(solver, mode, column, task, advance))
            display.advance(0, f"timing on {column.name}")
            sound_rows = [row for row in rows if row.name not in failed]
            times.append(_times(sound_rows, solver, column, task, timing))
    sound = ~pl.col("model").is_in(list(failed))
    kept = (
        pl.concat(frames).filter(sound) if frames else pl.DataFrame()
        for frames in (counts, steps, times)
    )
    return Scores(next(kept), next(kept), next(kept), failed)


def _work(data: Frameworks) -> Ints:
    return 8 * data.argument_offsets + data.attack_offsets


def _network_counts(
    model: Model, column: Column, task: Task, advance: Callable[[int], None]
) -> tuple[Ints, Ints]:
    """Counts of `[frameworks, 4]` after the last step, and of `[steps, 4]` over the set."""
    last, by_step = [], np.zeros((model.run.steps, 4), dtype=np.int64)
    for run in runs_of(_work(column.data), PIECE):
        piece = column.data.select(np.arange(*run))
        logits = infer(model.network, piece, model.run.steps, every_step=True, threads=cpu_count())
        if np.isnan(logits).any():
            raise FloatingPointError("the network gives NaN")
        labels = piece.accepted[task]
        by_step += np.stack([confusion(step > 0, labels) for step in logits])
        last.append(confusion(logits[-1] > 0, labels, piece.argument_offsets))
        advance(int(_work(piece)[-1]))
    return np.concatenate(last), by_step


def _grounded_counts(data: Frameworks, task: Task) -> Ints:
    labels = [grounded_labelling(unpack(data, i).framework) for i in range(len(data))]
    return confusion(np.concatenate(labels) == IN, data.accepted[task], data.argument_offsets)


def _solver_frame(
    solver: SolverRows, mode: str, column: Column, task: Task, advance: Callable[[int], None]
) -> pl.DataFrame:
    data, accepted, proven = column.data, [], []
    for position, work in enumerate(np.diff(_work(data)).tolist()):
        answers = solver.answers(mode, task, unpack(data, position).framework)
        accepted.append(answers.accepted == 1)
        proven.append(int(answers.proven.sum()))
        advance(work)
    counts = confusion(np.concatenate(accepted), data.accepted[task], data.argument_offsets)
    return _counts_frame(mode, 0, column, counts).with_columns(proven=pl.Series(proven))


def _counts_frame(name: str, seed: int, column: Column, counts: Ints) -> pl.DataFrame:
    data = column.data
    return pl.DataFrame(
        {
            "model": name,
            "seed": seed,
            "dataset": column.name,
            "framework": data.names,
            "family": data.families,
            "arguments": np.diff(data.argument_offsets),
            "attacks": np.diff(data.attack_offsets),
            **dict(zip(COUNTS, counts.T, strict=True)),
            "proven": None,
        },
        schema_overrides={"seed": pl.Int64, "proven": pl.Int64},
    )


def _times(
    rows: Sequence[Row], solver: SolverRows | None, column: Column, task: Task, timing: Timing
) -> pl.DataFrame:
    """The same frameworks for every method, one at a time on one thread, from memory."""

    def exact(framework: Framework) -> bool:
        return UNKNOWN not in acceptance(framework, [task], timing.timeout)[task]

    exact(Framework.of(1, [(0, 0)]))  # loads the SAT solver, which is not to be timed
    records = []
    chosen = np.random.default_rng(SEED).permutation(len(column.data))[: timing.frameworks]
    for position in chosen:
        one = column.data.select(np.array([position]))
        framework = unpack(one, 0).framework
        methods: dict[str, Callable[[], object]] = {
            **{row.name: partial(infer, row.models[0].network, one, row.run.steps) for row in rows},
            BASELINE: partial(grounded_labelling, framework),
            EXACT: partial(exact, framework),
        }
        if solver:
            methods |= {mode: partial(solver.answers, mode, task, framework) for mode in MODES}
        for name, method in methods.items():
            start = perf_counter()
            timed_out = method() is False
            records.append((name, column.name, one.names[0], perf_counter() - start, timed_out))
    schema = ["model", "dataset", "framework", "seconds", "timed_out"]
    return pl.DataFrame(records, schema=schema, orient="row")
