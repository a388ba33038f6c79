"""An ensemble of graph classifiers on new graphs."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from gnnx.core.arrays import Floats
from gnnx.core.cpan.attention_weights import attention_weights
from gnnx.core.cpan.classifier import Classifier
from gnnx.core.cpan.features import Encoding
from gnnx.core.data import Dataset, Graphs
from gnnx.core.errors import InputError
from gnnx.experiments.prediction.ensemble import Ensemble
from gnnx.experiments.prediction.results import GraphPrediction, Score, Unseen

LABELS_NAMED = 8


def classify(
    ensemble: Ensemble, dataset: Dataset, first: int, embeddings: bool, attention: bool
) -> GraphPrediction:
    """first: The number of the first graph, and of the first node in each."""
    graphs, members = dataset.data, ensemble.classifiers
    if not isinstance(graphs, Graphs):
        raise InputError(
            f"{dataset.name} holds frameworks, but {ensemble.folder} classifies graphs."
        )
    leader = next(iter(members.values()))
    colouring, blueprint = leader.colouring(graphs), leader.blueprint
    weights = {n: _attention(m, graphs, first) for n, m in members.items()} if attention else {}

    total = np.zeros((len(graphs), len(blueprint.classes)))
    votes = []
    for member in members.values():
        own = member.probabilities(graphs, colouring)
        total += own
        votes.append(own.argmax(1))
    if len(broken := np.flatnonzero(~np.isfinite(total).all(1))):
        raise InputError(
            f"The model's answer for graph {broken[0] + first} is not finite. Its features may be "
            "far larger than those of the training set."
        )
    mean, chosen = total / len(members), total.argmax(1)
    classes, numbers = _as_written(blueprint.classes), np.arange(len(graphs)) + first
    unseen, unseen_nodes = _unseen(blueprint.encoding, graphs)
    table = pl.DataFrame(
        {
            "graph": numbers,
            "label": classes.gather(chosen),
            "probability": mean.max(1),
            "agreement": (np.array(votes) == chosen).mean(0),
            "unseen_nodes": unseen_nodes,
            **(
                {"true_label": _as_written(graphs.classes)[graphs.targets]}
                if graphs.classes
                else {}
            ),
            **{
                f"p_{label}": column
                for label, column in zip(blueprint.classes, mean.T, strict=True)
            },
        }
    )

    # A note on what `features` could be set to is for those who train.
    notes = [*ensemble.notes, *(note for note in dataset.notes if "features is" not in note)]
    notes += _unseen_notes(unseen, unseen_nodes, blueprint.encoding)
    score = None
    if strange := [label for label in graphs.classes if label not in blueprint.classes]:
        notes.append(
            f"The input has classes that the model does not know ({_some(strange)}; it knows "
            f"{_some(blueprint.classes)}), so no accuracy is given."
        )
    elif graphs.classes:
        right = np.array(blueprint.classes)[chosen] == np.array(graphs.classes)[graphs.targets]
        score = Score(float(right.mean()), float(np.bincount(graphs.targets).max() / len(graphs)))
        if graphs.digest == ensemble.trained_on:
            notes.append("These are the graphs that it was trained on: this is no test accuracy.")
    embedded = {
        name: _embeddings(member.embeddings(graphs, colouring), member.model.widths, numbers)
        for name, member in (members.items() if embeddings else ())
    }
    return GraphPrediction(
        classes.to_list(),
        mean.astype(np.float32),
        table,
        list(members),
        unseen,
        score,
        _by_model(embedded),
        _by_model(weights),
        notes,
    )


def _as_written(classes: Sequence[str]) -> pl.Series:
    """Integers where nothing is lost by it, so that they compare equal to the user's own."""
    text = pl.Series(classes, dtype=pl.String)
    numbers = text.cast(pl.Int64, strict=False)
    return numbers if numbers.cast(pl.String).equals(text) else text


def _unseen(encoding: Encoding, graphs: Graphs) -> tuple[list[Unseen], np.ndarray]:
    """Each such label, and for each graph how many nodes have one."""
    outside, found = encoding.unseen(graphs), []
    for column, nodes in enumerate(outside.T):
        assert graphs.node_labels is not None
        labels, counts = np.unique(graphs.node_labels[nodes, column], return_counts=True)
        found += [
            Unseen(column + 1, *pair) for pair in zip(labels.tolist(), counts.tolist(), strict=True)
        ]
    return found, np.diff(np.searchsorted(np.flatnonzero(outside.any(1)), graphs.node_offsets))


def _unseen_notes(unseen: Sequence[Unseen], nodes: np.ndarray, encoding: Encoding) -> list[str]:
    if not unseen:
        return []
    several = len(encoding.vocabulary) > 1
    labels = [f"{each.label}{f' in column {each.column}' * several}" for each in unseen]
    return [
        f"{nodes.sum():,} node(s) in {np.count_nonzero(nodes):,} graph(s) have a label that the "
        f"training set did not have ({_some(labels)}). Such a label is encoded as all zeros, "
        "which the model never saw, so trust those answers less."
    ]


def _some(labels: Sequence[str]) -> str:
    return ", ".join(labels[:LABELS_NAMED]) + (", ..." if labels[LABELS_NAMED:] else "")


def _embeddings(values: Floats, widths: Sequence[int], numbers: np.ndarray) -> pl.DataFrame:
    names = [f"layer_{depth}_{i}" for depth, width in enumerate(widths) for i in range(width)]
    return pl.DataFrame({"graph": numbers, **dict(zip(names, values.T, strict=True))})


def _attention(member: Classifier, graphs: Graphs, first: int) -> pl.DataFrame:
    node, neighbour, layers = attention_weights(member, graphs)
    graph = np.repeat(np.arange(len(graphs)), np.diff(graphs.node_offsets))[node]
    start = graphs.node_offsets[graph]
    places = {"graph": graph, "node": node - start, "neighbour": neighbour - start}
    columns = {name: (values + first).astype(np.int32) for name, values in places.items()}
    several = any(layer.shape[1] > 1 for layer in layers)
    for depth, layer in enumerate(layers, 1):
        for head, values in enumerate(layer.T, 1):
            columns[f"layer_{depth}{f'_head_{head}' * several}"] = values
    return pl.DataFrame(columns)


def _by_model(tables: Mapping[str, pl.DataFrame]) -> pl.DataFrame | None:
    """Each model has its own space and its own heads, so these are not averaged."""
    parts = [table.select(pl.lit(name).alias("model"), pl.all()) for name, table in tables.items()]
    return pl.concat(parts) if parts else None
