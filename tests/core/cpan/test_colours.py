from dataclasses import replace

import numpy as np
import pytest

from gnnx.core.cpan.colours import colour
from gnnx.core.cpan.features import Encoding, encoding_of
from gnnx.core.errors import InputError


def test_colours_are_those_of_weisfeiler_leman(graphs):
    colouring = colour(graphs, encoding_of(graphs, "labels"), 6, compress=True, sized=False)
    around = np.split(graphs.neighbours, graphs.edge_offsets[1:-1])
    colours = graphs.node_labels[:, 0].tolist()
    for level in colouring.levels:
        numbers = {}
        colours = [numbers.setdefault(key, len(numbers)) for key in colours]
        assert level.distinct == len(numbers)
        assert np.array_equal(np.bincount(level.colours, level.counts), np.bincount(colours))
        colours = [
            (colours[i], *sorted(colours[j] for j in nodes if j != i))
            for i, nodes in enumerate(around)
        ]


def test_compression_steps_aside_for_continuous_features(graphs):
    colouring = colour(graphs, encoding_of(graphs, "attributes"), 4, compress=True)
    assert all(level is colouring.levels[1] for level in colouring.levels[1:])
    assert np.array_equal(colouring.features, graphs.node_attributes)


def test_each_choice_of_features(pack_graphs):
    columns = {
        "node_labels": np.array([[7, 0], [-2, 0], [7, 1]]),
        "node_attributes": np.array([[0.5], [1.5], [2.5]], np.float32),
    }
    path, nodes = pack_graphs([(3, [(0, 1), (1, 2)])], **columns), np.arange(3)
    encoded = {
        features: encoding_of(path, features).encode(path, nodes).tolist()
        for features in ("labels", "attributes", "both", "degree", "constant")
    }
    assert encoded == {
        "labels": [[0, 1, 1, 0], [1, 0, 1, 0], [0, 1, 0, 1]],
        "attributes": [[0.5], [1.5], [2.5]],
        "both": [[0, 1, 1, 0, 0.5], [1, 0, 1, 0, 1.5], [0, 1, 0, 1, 2.5]],
        "degree": [[1], [2], [1]],
        "constant": [[1], [1], [1]],
    }


def test_an_unseen_label_is_all_zeros(pack_graphs):
    pair = pack_graphs([(2, [])], node_labels=np.array([[5], [6]]))
    assert Encoding("labels", ((4, 5),)).encode(pair, np.arange(2)).tolist() == [[0, 1], [0, 0]]


def test_features_that_a_set_lacks_are_refused(graphs):
    with pytest.raises(InputError, match=r"no node attributes\. Choices: labels, constant, degree"):
        encoding_of(replace(graphs, node_attributes=None), "both")
