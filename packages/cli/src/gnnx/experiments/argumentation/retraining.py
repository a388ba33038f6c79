"""Training the rows through Ray: one trial for each aggregator and seed, all at one budget."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gnnx.core.agnn.run import FrameworkRun
from gnnx.core.cards import CARD
from gnnx.core.data import Dataset, Frameworks
from gnnx.core.errors import InputError
from gnnx.core.jobs import Epoch, Job, plan
from gnnx.core.supplied import source_hashes
from gnnx.experiments import selection
from gnnx.experiments.inputs import config_of, identity_of, with_data
from gnnx.experiments.placement import Placement, place
from gnnx.experiments.plugin_options import Named, own_options
from gnnx.experiments.progress import displayed
from gnnx.experiments.runner import run_trials
from gnnx.experiments.settings import nested, read_settings
from gnnx.experiments.space import VARIANT
from gnnx.experiments.tables import read_parquet, write_table
from gnnx.experiments.trials import Outcome, Trial

OPTIONS = {"aggregator": "--aggregator", "budget": "--budget"}


@dataclass(frozen=True, eq=False)
class Retraining:
    """Trials that are checked and ready to run. `trials[i]` is `jobs[i]`."""

    dataset: Dataset
    trials: list[Trial]
    jobs: list[Job]
    placement: Placement

    @property
    def runs(self) -> list[FrameworkRun]:
        return [job.run for job in self.jobs if isinstance(job.run, FrameworkRun)]

    @property
    def plugins(self) -> set[Named]:
        return {(kind, getattr(run, kind)) for run in self.runs for kind in VARIANT}

    def identity(self) -> dict[str, Any]:
        return {
            **identity_of(config_of(self.jobs[0]), self.dataset, self.plugins),
            **source_hashes([trial.settings for trial in self.trials]),
            "trials": [self.name_of(trial) for trial in self.trials],
            "options": {job.run.aggregator: job.run.options for job in self.jobs},
        }

    def name_of(self, trial: Trial) -> str:
        return f"{trial.settings['aggregator']} seed {trial.settings['seed']}"

    def model_of(self, trial: Trial) -> Path:
        assert trial.models
        return trial.models / self.jobs[trial.number].folds[0].name

    def kept(self, trial: Trial) -> Outcome | None:
        """Its outcome in an earlier attempt, if that got as far as the model and its table."""
        model = self.model_of(trial)
        table = model.with_name("epochs.parquet")
        if not ((model / CARD).exists() and table.exists()):
            return None
        rows = read_parquet(table).select(Epoch._fields).rows()
        return Outcome(trial, "finished", [Epoch(*row) for row in rows])


def prepare(
    aggregators: Sequence[str],
    budget: str,
    seeds: int,
    settings: Mapping[str, Any],
    out: Path,
    address: str | None = None,
) -> Retraining:
    """settings: Replace the budget's, for every row alike."""
    values = dict(read_settings(settings).values)
    for key in OPTIONS.keys() & values.keys():
        raise InputError(f"Choose the {key} with {OPTIONS[key]}, and not with --set.")
    values, dataset = with_data({"dataset": "pbbg", **values})
    if not isinstance(dataset.data, Frameworks):
        raise InputError(f"{dataset.name} holds graphs. This suite trains on frameworks.")
    shared = {**nested(values), "budget": budget}
    own = {name: _settings_of(name, aggregators, shared) for name in aggregators}
    first = plan(own[aggregators[0]], dataset).run
    if first.protocol != "nested":
        raise InputError("This suite scores on test sets, so it never chooses an epoch by them.")
    trials: list[Trial] = []
    for seed in range(first.seed, first.seed + seeds):
        for aggregator in aggregators:
            name = re.sub(r"[^\w-]", "-", aggregator).strip("-")
            folder = out.absolute() / "models" / name / f"seed-{seed}"
            trials.append(Trial(len(trials), {**own[aggregator], "seed": seed}, models=folder))
    jobs = [plan(trial.settings, dataset) for trial in trials]
    placement = place(len(trials), device=first.device, threads=first.threads, address=address)
    return Retraining(dataset, trials, jobs, placement)


def _settings_of(name: str, rows: Sequence[str], shared: Mapping[str, Any]) -> dict[str, Any]:
    """One row's run. It goes without the options that belong to the other rows."""
    rivals: list[Named] = [("aggregator", row) for row in rows]
    options = own_options(shared.get("options", {}), [("aggregator", name)], rivals)
    return {**shared, "aggregator": name, "options": options}


def retrain(
    work: Retraining, progress: bool, on_outcome: Callable[[Outcome], None]
) -> tuple[list[Path], dict[str, str]]:
    """The folders of the models that finished, and the cause for each trial that failed.

    Models from an earlier attempt are kept, and interrupted ones go on from their checkpoints.
    """
    left = []
    for trial in work.trials:
        if kept := work.kept(trial):
            on_outcome(kept)  # MLflow may have missed it
        else:
            left.append(trial)
    errors: dict[int, str | None] = dict.fromkeys(range(len(work.trials)))
    epochs = work.jobs[0].epochs
    with displayed("Training", epochs * len(left), shown=progress) as display:

        def ended(outcome: Outcome) -> None:
            trial, name = outcome.trial, work.name_of(outcome.trial)
            errors[trial.number] = outcome.error
            on_outcome(outcome)
            display.finish(name, epochs)
            if outcome.error:
                display.say(f"{name} failed: {outcome.error}", "red")
                return
            write_table(selection.frame(outcome.rows), work.model_of(trial).parent / "epochs")
            score = max(row.validation_score for row in outcome.rows)
            display.say(f"{name}: validation MCC {score:.3f} after {outcome.seconds:.0f} s")

        def stepped(trial: Trial, done: int) -> None:
            display.piece(work.name_of(trial), done, epochs)

        display.say(f"Trials to run on {work.dataset.name}: {len(left)} of {len(work.trials)}")
        if left:
            jobs = {job.run.aggregator: job for job in work.jobs}.values()
            run_trials(left, work.dataset, work.placement, ended, stepped, jobs, work.plugins)
    return (
        [work.model_of(trial) for trial in work.trials if not errors[trial.number]],
        {work.name_of(trial): error for trial in work.trials if (error := errors[trial.number])},
    )
