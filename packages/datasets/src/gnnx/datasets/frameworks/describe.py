"""A set of frameworks in figures."""

from collections import Counter
from typing import Any

import numpy as np

from gnnx.core.data import UNKNOWN, Dataset, Frameworks
from gnnx.datasets.frameworks.labelled import unsolved


def describe(dataset: Dataset) -> dict[str, Any]:
    """Ready for JSON. Nodes are arguments, edges are attacks, and the classes are yes and no."""
    data = dataset.data
    if not isinstance(data, Frameworks):
        raise TypeError(f"{dataset.name} holds graphs, not frameworks")
    sizes, attacks = np.diff(data.argument_offsets), np.diff(data.attack_offsets)
    known = {task: labels[labels != UNKNOWN] for task, labels in data.accepted.items()}
    return {
        "name": dataset.name,
        "graphs": len(data),
        "nodes": int(sizes.sum()),
        "edges": len(data.attacks),
        "classes": 2,
        "mean_nodes": float(sizes.mean()),
        "max_nodes": int(sizes.max()),
        "mean_edges": float(attacks.mean()),
        "max_edges": int(attacks.max()),
        "self_loops": int(np.count_nonzero(data.attacks[:, 0] == data.attacks[:, 1])),
        "families": dict(sorted(Counter(data.families).items())),
        "labelled": {task: len(data) - len(unsolved(data, task)) for task in data.accepted},
        "accepted_share": {task: float(each.mean()) for task, each in known.items() if len(each)},
        "fixed_folds": len(dataset.splits or ()),
        "notes": list(dataset.notes),
    }
