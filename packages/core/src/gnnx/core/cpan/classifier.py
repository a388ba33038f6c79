"""A trained CPAN with all that it needs to read new graphs, and its files."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import TypeAdapter
from torch import Tensor, nn

from gnnx.core.allowance import Allowance
from gnnx.core.arrays import Floats
from gnnx.core.consistency import check_structure
from gnnx.core.cpan.colours import Colouring, colour
from gnnx.core.cpan.features import Encoding
from gnnx.core.cpan.learners import TracedLearner
from gnnx.core.cpan.network import CPAN
from gnnx.core.data import Graphs
from gnnx.core.errors import InputError
from gnnx.core.model_files import read_model, write_model
from gnnx.core.options import validated
from gnnx.core.plugins import Properties, properties_of
from gnnx.core.run import GraphRun


@dataclass(frozen=True)
class Blueprint:
    """All but the weights. degrees: See `Context`."""

    run: GraphRun
    encoding: Encoding
    classes: tuple[str, ...]
    degrees: tuple[int, ...]

    def build(self) -> CPAN:
        return CPAN(self.run, self.encoding.width, len(self.classes), self.degrees)

    def save(self, folder: Path, weights: Mapping[str, Tensor], **facts: Any) -> None:
        card = {**asdict(self), "run": self.run.model_dump(mode="json"), **facts}
        write_model(folder, "cpan", card, weights)


@dataclass(frozen=True)
class Classifier:
    blueprint: Blueprint
    model: CPAN

    def colouring(self, graphs: Graphs) -> Colouring:
        """The fold models of one run can share it."""
        encoding, layers = self.blueprint.encoding, self.blueprint.run.layers
        encoding.check(graphs)
        return colour_for(properties_of(self.model), graphs, encoding, layers)

    def probabilities(self, graphs: Graphs, colouring: Colouring | None = None) -> Floats:
        """`[graphs, classes]`, in the order of `blueprint.classes`."""
        logits = _outputs(self.model, graphs, colouring or self.colouring(graphs))
        return torch.from_numpy(logits).softmax(1).numpy()

    def embeddings(self, graphs: Graphs, colouring: Colouring | None = None) -> Floats:
        """`[graphs, sum(model.widths)]`, the readouts of Eq. 15."""
        headless = deepcopy(self.model)
        headless.norm, headless.classifier = None, nn.Sequential()
        return _outputs(headless, graphs, colouring or self.colouring(graphs))


def _outputs(model: CPAN, graphs: Graphs, colouring: Colouring) -> Floats:
    return TracedLearner(model, graphs, colouring).logits([np.arange(len(graphs))])[0]


def load_classifier(folder: Path) -> Classifier:
    card, weights = read_model(folder, "cpan")
    try:
        run = validated(GraphRun, card["run"])
        blueprint = TypeAdapter(Blueprint).validate_python({**card, "run": run})
        if len(set(map(str.encode, blueprint.classes))) < max(1, len(blueprint.classes)):
            raise InputError("Its card has no classes, or has one twice.")
        with Allowance(weights):
            model = blueprint.build()
        model.load_state_dict(weights)
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{folder} cannot be loaded. {error}") from None
    return Classifier(blueprint, model)


def colour_for(plugins: Properties, graphs: Graphs, encoding: Encoding, layers: int) -> Colouring:
    """Compress as far as the plugins allow."""
    check_structure(graphs)
    sized = plugins.reads_neighbour_size
    return colour(graphs, encoding, layers, compress=plugins.pure, sized=sized)
