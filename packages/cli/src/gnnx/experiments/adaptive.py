"""Optuna's suggestions and ASHA's cutoffs, as functions of one study's earlier trials."""

from collections.abc import Sequence
from math import ceil
from typing import Any

import numpy as np
import polars as pl

from gnnx.experiments.records import Record
from gnnx.experiments.space import Space, Values

RANDOM_STARTS = 5
REDUCTION = 3
RUNGS = 2


def suggested(space: Space, values: Values, earlier: Sequence[Record], seed: int) -> Values:
    """Replace the drawn values by TPE's, once enough trials at this grid point have a score."""
    import optuna
    from optuna import distributions

    alike = [
        record
        for record in earlier
        if record.status != "failed" and all(record.values[k] == values[k] for k in space.grids)
    ]
    if len(alike) < RANDOM_STARTS:
        return values

    domains: dict[str, distributions.BaseDistribution] = {}
    for key, range_ in sorted(space.drawn.items()):
        if range_.kind == "choice":  # by position, since Optuna takes only scalars
            domains[key] = distributions.CategoricalDistribution(range(len(range_.values)))
        elif range_.kind == "integer":
            domains[key] = distributions.IntDistribution(*range_.values)
        else:
            low, high = range_.values
            log = range_.kind == "loguniform"
            domains[key] = distributions.FloatDistribution(low, high, log=log)
    choices = {key: r.values for key, r in space.drawn.items() if r.kind == "choice"}

    def encoded(key: str, value: Any) -> Any:
        return choices[key].index(value) if key in choices else value

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    own_seed = int(
        np.random.SeedSequence([seed, len(earlier), *alike[0].folds]).generate_state(1)[0]
    )
    sampler = optuna.samplers.TPESampler(n_startup_trials=0, seed=own_seed)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    for record in alike:
        params = {key: encoded(key, record.values[key]) for key in domains}
        score = _best_by(record, None)
        study.add_trial(optuna.create_trial(params=params, distributions=domains, value=score))
    asked = study.ask(domains).params
    return values | {k: choices[k][v] if k in choices else v for k, v in asked.items()}


def cutoffs(epochs: int, earlier: Sequence[Record]) -> dict[int, float]:
    """After a ninth and a third of its epochs, a trial goes on if it is in the best third."""
    found = {}
    for rung in {ceil(epochs / REDUCTION**k) for k in range(1, RUNGS + 1)} - {epochs}:
        reached = [_best_by(record, rung) for record in earlier if len(record.rows) >= rung]
        if reached:
            found[rung] = float(np.quantile(reached, 1 - 1 / REDUCTION))
    return found


def _best_by(record: Record, epoch: int | None) -> float:
    rows = record.rows if epoch is None else record.rows.filter(pl.col("epoch") <= epoch)
    return float(rows.select(pl.col("validation_score").max()).item())
