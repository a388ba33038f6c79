"""The models in a folder, which answer together."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gnnx.core.cards import CARD, read_card
from gnnx.core.cpan.classifier import Classifier, load_classifier
from gnnx.core.errors import InputError
from gnnx.core.files import expanded
from gnnx.core.hardware import one_quiet_thread
from gnnx.experiments.folders import MANIFEST

if TYPE_CHECKING:
    from gnnx.core.agnn.saved import Model

_MAY_DIFFER = {"dataset", "splits", "seed", "device", "threads", "max_folds", "repeats"}


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Graph classifiers or argumentation networks, by the names of their folders.

    trained_on: The hash of the training set, where the cards have one.
    """

    folder: Path
    classifiers: dict[str, Classifier]
    networks: "dict[str, Model]"
    trained_on: str | None
    notes: tuple[str, ...]


def load_ensemble(folder: str | Path) -> Ensemble:
    """Load the fold models that `gnnx train` left in a folder, or the one model in it."""
    folder = expanded(folder)
    folder = folder.parent if folder.name == CARD else folder
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}. MODEL is the --out folder of gnnx train.")
    cards = [folder / CARD] if (folder / CARD).exists() else sorted(folder.glob(f"*/{CARD}"))
    if not cards:
        advice = f" Train its best run first: gnnx train {folder / 'best.yaml'}"
        raise InputError(f"{folder} holds no model.{advice * (folder / 'best.yaml').exists()}")
    members, card = (
        {path.parent.absolute().name: path.parent for path in cards},
        read_card(cards[0]),
    )
    if card.get("network") == "solver":
        raise InputError(f"{folder} holds the solver's network. Run it with gnnx solve --model.")
    unfinished = (folder / MANIFEST).exists() and not (folder / "result.json").exists()
    notes = (f"The training in {folder} is unfinished: it has {len(cards)} of its models.",)
    ensemble = Ensemble(folder, {}, {}, card.get("dataset_hash"), notes if unfinished else ())

    recipes: list[Any] = []
    with one_quiet_thread():
        for name, path in members.items():
            if card.get("network") == "agnn":
                from gnnx.core.agnn.saved import load_model

                ensemble.networks[name] = load_model(path)
                recipes.append(ensemble.networks[name].run.model_dump(exclude=_MAY_DIFFER))
            else:
                ensemble.classifiers[name] = load_classifier(path)
                plan = ensemble.classifiers[name].blueprint
                recipes.append(
                    (plan.run.model_dump(exclude=_MAY_DIFFER), plan.encoding, plan.classes)
                )
            if recipes[-1] != recipes[0]:
                raise InputError(
                    f"{cards[0].parent} and {path} were not trained alike, so they make no "
                    "ensemble. Give one of them."
                )
    return ensemble
