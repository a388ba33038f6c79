"""The networks that the suite compares."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gnnx.core import registry, supplied
from gnnx.core.agnn.run import FrameworkRun
from gnnx.core.agnn.saved import Model, load_model
from gnnx.core.cards import CARD
from gnnx.core.data import Task
from gnnx.core.errors import InputError
from gnnx.datasets.tu.files import walk
from gnnx.experiments import published
from gnnx.experiments.argumentation.solver_rows import MODES

WEIGHTS = Path(__file__).with_name("weights")
SHIPPED = tuple(published.MCC)
BASELINE = "grounded"
_NOT_THE_RECIPE = {"seed", "device", "threads"}
_THE_PLUGIN = {"aggregator", "attention", "options"}


@dataclass(frozen=True, eq=False)
class Row:
    """Networks that differ only in their seed."""

    name: str
    models: tuple[Model, ...]
    folders: tuple[Path, ...]

    @property
    def run(self) -> FrameworkRun:
        return self.models[0].run

    def to_json(self) -> dict[str, Any]:
        return {
            "model": self.name,
            "config": self.run.model_dump(mode="json", exclude=_NOT_THE_RECIPE),
            "seeds": [model.run.seed for model in self.models],
            "validation_mcc": [model.card.get("validation_score") for model in self.models],
            "parameters": sum(each.numel() for each in self.models[0].network.parameters()),
            "folders": [str(folder) for folder in self.folders],
        }


def spelled(aggregators: Sequence[str | type]) -> list[str]:
    """The names as their plugins spell them, each once."""
    names = (registry.spelled("aggregator", supplied.named(name)) for name in aggregators)
    return list(dict.fromkeys(names))


def shipped_folder(aggregator: str) -> Path:
    if aggregator not in SHIPPED:
        raise InputError(
            f"gnnx ships weights for {', '.join(SHIPPED)}, and none for {aggregator}. "
            "Add --train to train every row at the same budget."
        )
    return WEIGHTS / aggregator


def model_folders(path: Path) -> list[Path]:
    """The models in a folder, such as the --out of `gnnx train` or of this suite."""
    if (path / CARD).is_file():
        return [path]
    found = [entry.parent for entry in walk(path, depth=5) if entry.name == CARD]
    if not found:
        raise InputError(f"{path} holds no model: there is no {CARD} in it or below it.")
    return found


def load_rows(folders: Sequence[Path]) -> list[Row]:
    """A row goes by its aggregator's name, with its folder where two rows share that."""
    groups: dict[str, list[tuple[Model, Path]]] = {}
    for folder in {folder.resolve(): folder for folder in folders}.values():
        model = load_model(folder)
        recipe = model.run.model_dump_json(exclude=_NOT_THE_RECIPE)
        if any(other.run.seed == model.run.seed for other, _ in groups.get(recipe, ())):
            recipe += str(folder)
        groups.setdefault(recipe, []).append((model, folder))
    uses = Counter([BASELINE, *MODES, *(group[0][0].run.aggregator for group in groups.values())])
    rows = []
    for group in groups.values():
        models, places = zip(*group, strict=True)
        name = models[0].run.aggregator
        if uses[name] > 1 and places[0].parent != WEIGHTS:
            name = f"{name} ({places[0]})"
        rows.append(Row(name, models, places))
    return rows


def shared_task(runs: Sequence[FrameworkRun]) -> Task:
    tasks = {run.task: run.aggregator for run in runs}
    if len(tasks) > 1:
        found = ", ".join(f"{aggregator} for {task}" for task, aggregator in tasks.items())
        raise InputError(f"One table holds one task, but the models were trained as: {found}.")
    return runs[0].task


def differences(runs: Sequence[FrameworkRun]) -> list[str]:
    """The settings, other than the plugin's, on which the runs disagree."""
    recipes = [run.model_dump(exclude=_NOT_THE_RECIPE | _THE_PLUGIN) for run in runs]
    return [key for key, value in recipes[0].items() if any(r[key] != value for r in recipes)]
