"""New PyG graphs for a trained model. The model's encoding says what `x` means, not its looks."""

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gnnx.core.arrays import Ints
from gnnx.core.cpan.features import Encoding
from gnnx.core.data import UNKNOWN, Dataset, Graphs
from gnnx.core.errors import InputError
from gnnx.datasets.pyg import from_pyg, is_one_hot

if TYPE_CHECKING:
    from torch_geometric.data import Data

Vocabulary = Sequence[Sequence[int]]


def read_for(encoding: Encoding, data: "Data | Iterable[Data]") -> Dataset:
    """Pack one `Data`, a `Batch`, a list or a PyG dataset. `y` is never read."""
    import torch
    from torch_geometric.data import Data

    if isinstance(data, Data):
        data = data.to_data_list() if hasattr(data, "to_data_list") else [data]
    if not isinstance(data, Iterable):
        raise InputError(f"Expected a path, a Dataset or PyG Data, got a {type(data).__name__}.")
    given = [copy(graph).update({"y": 0}) if isinstance(graph, Data) else graph for graph in data]
    packed = from_pyg(given, "the input")
    assert isinstance(packed.data, Graphs)
    graphs = replace(packed.data, targets=np.full(len(given), UNKNOWN), classes=())
    notes = list(packed.notes)
    if (encoding.vocabulary or encoding.attributes) and given[0].x is not None:
        x = torch.cat(
            [graph.x.detach().cpu().to_dense().unsqueeze(1).flatten(1) for graph in given]
        )
        array = (x.double() if x.is_floating_point() else x.long()).numpy()
        graphs = _with_features(graphs, array, encoding, notes)
    return Dataset("PyG graphs", graphs, notes=tuple(notes))


def reread_for(encoding: Encoding, dataset: Dataset) -> Dataset:
    """Packed graphs, where either they or the training graphs came from one-hot rows.

    Such rows number the labels from 0, and a set's files may start anywhere.
    """
    graphs, notes = dataset.data, list(dataset.notes)
    if not isinstance(graphs, Graphs) or graphs.node_labels is None:
        return dataset
    if (
        graphs.one_hot
        and graphs.one_hot != encoding.one_hot
        and (encoding.vocabulary or encoding.attributes)
    ):
        x = (graphs.node_labels == np.arange(graphs.one_hot)).astype(np.float32)
        return replace(dataset, data=_with_features(graphs, x, encoding, notes))
    if encoding.one_hot and not graphs.one_hot and (least := graphs.node_labels.min()) != 0:
        raise InputError(
            f"The model was trained on one-hot rows, so it knows labels by their column, from 0. "
            f"The labels of {dataset.name} start at {least}, and may be numbered otherwise. Give "
            "the graphs as PyG Data with x as in training, or train on the files."
        )
    return dataset


def _with_features(graphs: Graphs, x: NDArray[Any], encoding: Encoding, notes: list[str]) -> Graphs:
    """Attributes come first and labels last, as in PyG's `TUDataset` and in `to_pyg`."""
    vocabulary, attributes = encoding.vocabulary, encoding.attributes
    rest, labels = x[:, attributes:], None
    if vocabulary and attributes <= x.shape[1]:
        labels = _labels(rest, encoding)
    if labels is None and vocabulary and not attributes:
        labels = _labels_after_attributes(x, encoding, notes)
    if labels is None and (vocabulary or x.shape[1] != attributes):
        expected = [f"{attributes} column(s) of attributes"] if attributes else []
        if vocabulary:
            expected.append(
                f"node labels, as {len(vocabulary)} column(s) of integers or as "
                f"{sum(map(len, _layouts(encoding)[0]))} one-hot columns"
            )
        hint = ""
        if len(vocabulary) == 1 and rest.size and is_one_hot(rest):
            hint = (
                " It is one-hot, but its width does not say which label each column stands for. "
                "Give the labels themselves, as in x.argmax(1) plus the label of column 0."
            )
        raise InputError(
            f"The model reads {' and then '.join(expected)}. The x of these graphs, with "
            f"{x.shape[1]} column(s), is not that.{hint}"
        )
    numbers = x[:, :attributes].astype(np.float32) if attributes else None
    return replace(graphs, node_labels=labels, node_attributes=numbers, one_hot=0)


def _labels(x: NDArray[Any], encoding: Encoding) -> Ints | None:
    as_written = x.shape[1] == len(encoding.vocabulary) and (x == np.rint(x)).all()
    if not (as_written and x.dtype == np.int64):
        for layout in _layouts(encoding, x.shape[1]):
            if (labels := _from_one_hot(x, layout)) is not None:
                return labels
    return x.astype(np.int64) if as_written else None


def _labels_after_attributes(x: NDArray[Any], encoding: Encoding, notes: list[str]) -> Ints | None:
    """A model that was trained without the attributes of its set can do without them here too."""
    for layout in _layouts(encoding):
        unused = x.shape[1] - sum(map(len, layout))
        # Columns of zeros and ones could be the start of a wider one-hot block.
        if unused > 0 and not np.isin(x[:, :unused], (0, 1)).all():
            labels = _from_one_hot(x[:, unused:], layout)
            if labels is not None:
                notes.append(f"x begins with {unused} column(s) that the model does not read.")
                return labels
    return None


def _layouts(encoding: Encoding, width: int = 0) -> list[Vocabulary]:
    """The labels that one-hot columns may stand for. Layouts of equal width agree."""
    if encoding.one_hot:
        return [[range(encoding.one_hot)]]
    vocabulary = encoding.vocabulary
    spanned = [range(values[0], values[-1] + 1) for values in vocabulary]  # as in TUDataset
    layouts: list[Vocabulary] = [vocabulary, spanned]
    if len(vocabulary) == 1 and vocabulary[0][0] == 0 and width > vocabulary[0][-1]:
        layouts.append([range(width)])
    return layouts


def _from_one_hot(x: NDArray[Any], layout: Vocabulary) -> Ints | None:
    if sum(map(len, layout)) != x.shape[1]:
        return None
    blocks = np.split(x, np.cumsum([len(values) for values in layout[:-1]], dtype=int), axis=1)
    if not all(map(is_one_hot, blocks)):
        return None
    columns = zip(layout, blocks, strict=True)
    return np.stack([np.array(values)[block.argmax(1)] for values, block in columns], axis=1)
