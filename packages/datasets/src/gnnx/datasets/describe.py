"""A dataset in figures."""

from typing import Any

import numpy as np

from gnnx.core.data import Dataset, Graphs


def describe(dataset: Dataset) -> dict[str, Any]:
    """Count a dataset, ready for JSON. An undirected edge or a self-loop counts once."""
    graphs = dataset.data
    if not isinstance(graphs, Graphs):
        from gnnx.datasets.frameworks.describe import describe as describe_frameworks

        return describe_frameworks(dataset)
    from gnnx.datasets.separability import separability  # loading a set can do without pydantic

    sizes, degrees = np.diff(graphs.node_offsets), np.diff(graphs.edge_offsets)
    centres = np.repeat(np.arange(len(degrees), dtype=np.int32), degrees)
    self_loops = int(np.count_nonzero(centres == graphs.neighbours))
    edges = (len(graphs.neighbours) + self_loops) // 2
    class_sizes = np.bincount(graphs.targets, minlength=len(graphs.classes)).tolist()
    entries = np.diff(graphs.edge_offsets[graphs.node_offsets])
    labels, attributes = graphs.node_labels, graphs.node_attributes
    return {
        "name": dataset.name,
        "graphs": len(graphs),
        "nodes": len(degrees),
        "edges": edges,
        "classes": len(graphs.classes),
        "class_sizes": dict(zip(graphs.classes, class_sizes, strict=True)),
        "majority_share": max(class_sizes) / len(graphs),
        "mean_nodes": len(degrees) / len(graphs),
        "max_nodes": int(sizes.max()),
        "mean_edges": edges / len(graphs),
        "max_degree": int(degrees.max(initial=0)),
        "self_loops": self_loops,
        "isolated_nodes": int(np.count_nonzero(degrees == 0)),
        "edgeless_graphs": int(np.count_nonzero(entries == 0)),
        "empty_graphs": int(np.count_nonzero(sizes == 0)),
        "node_label_values": [] if labels is None else [len(np.unique(c)) for c in labels.T],
        "node_attribute_columns": 0 if attributes is None else attributes.shape[1],
        **separability(graphs, dataset.defaults.get("features")),
        "fixed_folds": len(dataset.splits or ()),
        "defaults": dict(dataset.defaults),
        "notes": list(dataset.notes),
    }
