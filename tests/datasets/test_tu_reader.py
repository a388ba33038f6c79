import subprocess
import sys
from contextlib import suppress
from itertools import pairwise
from zipfile import ZIP_BZIP2, ZipFile

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gnnx.core.errors import InputError
from gnnx.datasets import describe, load_dataset
from gnnx.datasets.tu import files, reader, tables

TOY_NEIGHBOURS = [[1, 2], [0, 2], [0, 1], [4], [3], [], []]
rewrites_files = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def neighbours(dataset):
    graphs = dataset.data
    return [graphs.neighbours[a:b].tolist() for a, b in pairwise(graphs.edge_offsets)]


@pytest.fixture(params=["one block", "small blocks", "polars"])
def any_parser(request, monkeypatch):
    if request.param != "one block":
        monkeypatch.setattr(tables, "BLOCK_BYTES", 9)
    if request.param == "polars":
        monkeypatch.setattr(tables, "LARGE_FILE_BYTES", 0)


def test_isolated_nodes_and_a_last_edgeless_graph_are_kept(write_tu):
    dataset = load_dataset(write_tu())
    assert neighbours(dataset) == TOY_NEIGHBOURS
    assert dataset.data.neighbours.dtype == np.int32
    assert dataset.data.node_offsets.tolist() == [0, 3, 6, 7]
    assert (dataset.data.classes, dataset.data.targets.tolist()) == (("-1", "1"), [1, 0, 1])
    assert (dataset.name, dataset.notes) == ("TOY", ())


@pytest.mark.parametrize(
    ("edges", "note"),
    [
        ("1,2\n3,2\n1,3\n4,5\n", "one direction only are taken as undirected (4)"),
        ("1,2\n2,1\n2,3\n3,2\n1,3\n3,1\n4,5\n5,4\n" * 2, "count once (8 of 16 listed)"),
    ],
)
def test_edges_listed_once_or_doubled_give_the_same_graphs(write_tu, any_parser, edges, note):
    dataset = load_dataset(write_tu(A=edges))
    assert neighbours(dataset) == TOY_NEIGHBOURS
    assert note in dataset.notes[0]


@pytest.mark.parametrize(
    "edges",
    [
        "\ufeff1, 2\r\n2, 3\r\n1, 3\r\n4, 5\r\n\r\n\r\n",
        "1,2\r2,3\r1,3\r4,5",
        "\n 1 , 2 \n\n2,\t3\n,\n1,3,\n4,5\n",
        "1 2\n2\t3\n1  3\n4 5\n",
        "1;2\n2;3\n1;3\n4;5\n",
        '"1","2"\n"2","3"\n"1","3"\n"4","5"\n',
        "# source, target\n1.0e+00,2.0e+00\n2.0,3.0\n1,3 # last of the triangle\n4,5\n",
    ],
)
def test_files_as_people_save_them_read_like_clean_ones(write_tu, any_parser, edges):
    assert neighbours(load_dataset(write_tu(A=edges))) == TOY_NEIGHBOURS


def test_a_self_loop_is_kept_and_counts_once(write_tu):
    dataset = load_dataset(write_tu(A="1,1\n1,1\n1,2\n"))
    assert neighbours(dataset)[:2] == [[0, 1], [0]]
    assert (describe(dataset)["edges"], describe(dataset)["self_loops"]) == (2, 1)


def test_graphs_without_nodes_or_edges_are_counted_and_noted(write_tu):
    dataset = load_dataset(write_tu(A="", graph_indicator="2\n2\n4\n", graph_labels="0\n1\n" * 3))
    facts = describe(dataset)
    assert dataset.data.node_offsets.tolist() == [0, 0, 2, 2, 3, 3, 3]
    assert [facts[key] for key in ("graphs", "nodes", "edges", "classes")] == [6, 3, 0, 2]
    assert (facts["empty_graphs"], facts["edgeless_graphs"], facts["isolated_nodes"]) == (4, 6, 3)
    assert dataset.notes[0] == "No graph has an edge."
    assert "no node lies past graph 4" in dataset.notes[1]
    assert "(4 of 6)" in dataset.notes[2]


def test_an_unsorted_indicator_takes_edges_and_features_along(write_tu):
    dataset = load_dataset(
        write_tu(
            A="1,3\n2,4\n4,5\n",
            graph_indicator="2\n1\n2\n1\n1\n",
            graph_labels="0\n1\n",
            node_labels="10\n20\n30\n40\n50\n",
            node_attributes="1\n2\n3\n4\n5\n",
        )
    )
    assert neighbours(dataset) == [[1], [0, 2], [1], [4], [3]]
    assert dataset.data.node_labels.ravel().tolist() == [20, 40, 50, 10, 30]
    assert dataset.data.node_attributes.ravel().tolist() == [2, 4, 5, 1, 3]


def test_labels_may_start_anywhere_and_have_several_columns(write_tu):
    dataset = load_dataset(write_tu(node_labels="-3, 900\n" * 7, graph_labels="10,1\n9,1\n10,0\n"))
    assert dataset.data.node_labels.tolist() == [[-3, 900]] * 7
    assert dataset.data.classes == ("9,1", "10,0", "10,1")
    assert dataset.data.targets.tolist() == [2, 0, 1]
    assert "each combination is a class" in dataset.notes[0]


@pytest.mark.parametrize(
    ("parts", "defaults"),
    [
        (["node_labels", "node_attributes"], {"features": "labels"}),
        (["node_attributes"], {"features": "attributes"}),
        ([], {"features": "constant", "hidden": 64, "lr": 0.0025, "readout": "mean"}),
    ],
)
def test_defaults_follow_what_the_set_has(write_tu, parts, defaults):
    assert load_dataset(write_tu(**dict.fromkeys(parts, "1\n" * 7))).defaults == defaults


def test_every_unused_file_is_noted(write_tu):
    parts = ["edge_labels", "edge_attributes", "graph_attributes", "node_labels", "node_attributes"]
    notes = " ".join(load_dataset(write_tu(**dict.fromkeys(parts, "1\n" * 7))).notes)
    for what in ("Edge labels", "Edge attributes", "Graph attributes", "Node attributes"):
        assert f"{what} go unused" in notes


@pytest.mark.parametrize(
    ("part", "text", "message"),
    [
        ("A", "1,2\n2,1\n1,3\n\n3,4\n", "line 5: the edge joins node 3 of graph 1 to node 4 of"),
        ("A", "1,2\n2,1\n1,3\n1,8\n", "line 4: there is no node 8; the graph indicator lists 7"),
        ("A", "0,1\n", "line 1: there is no node 0; nodes are numbered from 1"),
        ("A", "1,2\n1,99999999999\n", "line 2: there is no node 99999999999"),
        ("A", "1,2\n1,1e30\n", "line 2: 1e+30 is too large"),
        ("A", "1,2\n2,1\n3\n", "line 3: expected 2 numbers, got '3'"),
        ("A", "1,2,3\n", "line 1: expected 2 numbers"),
        ("A", "1,2\n#N/A,2\n", "line 2: expected 2 numbers, got '#N/A,2'"),
        ("A", "1,,2\n", "line 1: expected 2 numbers"),
        ("A", "from,to\n1,2\n", "line 1: expected 2 numbers, got 'from,to'"),
        ("A", "1,2\n1,2.5\n", "line 2: 2.5 is not a whole number"),
        ("A", "1,2\n".encode("utf-16"), "is not UTF-8 text"),
        ("graph_indicator", "0\n0\n", "line 1: there is no graph 0"),
        ("graph_indicator", "1\n4\n", "line 2: graph 4 has no label; TOY_graph_labels.txt has 3"),
        ("graph_indicator", "99999999999\n", "line 1: graph 99999999999 has no label"),
        ("graph_indicator", "\n", "is empty"),
        ("graph_labels", "1\n0.25\n2\n", "line 2: 0.25 is not a class label; gnnx classifies"),
        ("graph_labels", "label\n1\n0\n1\n", "line 1: expected numbers, got 'label'"),
        ("node_labels", "1\n" * 6, "ends after 6 rows, but the graph indicator lists 7"),
        ("node_labels", "1\n" * 8, "line 8: there are more rows than the graph indicator's 7"),
        ("node_labels", "0.5\n" * 7, "line 1: 0.5 is not a label"),
        ("node_attributes", "1,2\n" * 6 + "1,nan\n", "line 7: nan is not a finite number"),
        ("node_attributes", "1\n" * 6 + "1e39\n", "line 7: 1e+39 is too large"),
        ("node_attributes", "1,2\n" * 6 + "1\n", "line 7: expected "),
        ("node_attributes", "1,5;2,5\n" * 7, "line 1: expected numbers"),
    ],
)
def test_a_faulty_file_is_refused_by_name_and_line(write_tu, any_parser, part, text, message):
    with pytest.raises(InputError) as refusal:
        load_dataset(write_tu(**{part: text}))
    assert f"TOY_{part}.txt" in str(refusal.value)
    assert message in str(refusal.value)


@pytest.mark.parametrize("part", ["A", "graph_indicator", "graph_labels"])
def test_a_missing_file_is_named(write_tu, part):
    with pytest.raises(InputError, match=f"lacks TOY_{part}.txt"):
        load_dataset(write_tu(**{part: None}))


def test_a_regression_set_is_refused(write_tu):
    with pytest.raises(InputError, match="regression"):
        load_dataset(write_tu(graph_labels=None, graph_attributes="0.1\n0.2\n0.3\n"))


@pytest.mark.parametrize("prefix", ["", "TOY/", "TOY//", "a/b/TOY/", "TOY\\", "../../", "./"])
def test_a_zip_reads_wherever_its_files_lie_and_is_not_extracted(write_tu, tmp_path, prefix):
    path = write_tu("mes données/copy (1).ZIP", prefix=prefix)
    with ZipFile(path, "a") as archive:
        for stray in ("__MACOSX/TOY/._TOY_A.txt", "README.txt~", "TOY/TOY_A.txt~", "old_A.txt"):
            archive.writestr(stray, b"\0\5\26\7")
    assert neighbours(load_dataset(path)) == TOY_NEIGHBOURS
    assert sorted(tmp_path.rglob("*")) == [path.parent, path]


def test_a_pyg_root_an_upper_case_name_and_a_single_file_all_lead_to_the_set(write_tu, tmp_path):
    edges = (write_tu("root/TOY/raw") / "TOY_A.txt").rename(tmp_path / "root/TOY/raw/TOY_A.TXT")
    for path in (tmp_path / "root", edges):
        assert neighbours(load_dataset(path)) == TOY_NEIGHBOURS


def test_of_several_sets_only_the_folders_namesake_is_chosen(write_tu):
    for name in ("ONE", "TWO"):
        named, mixed = write_tu("two", name), write_tu("mixed", name)
    assert load_dataset(named).name == "TWO"
    with pytest.raises(InputError, match="holds 2 datasets"):
        load_dataset(mixed)


def test_a_file_that_a_zip_holds_twice_is_refused(write_tu):
    write_tu("TOY.zip", prefix="TOY/")
    with pytest.raises(InputError, match="is there twice"):
        load_dataset(write_tu("TOY.zip", prefix="TOY//"))


def test_a_zip_bomb_is_refused_before_it_is_unpacked(write_tu):
    with pytest.raises(InputError, match="250 times its size"):
        load_dataset(write_tu("TOY.zip", A=b"1,2\n" * (9 << 20)))


def test_a_method_that_unpacks_without_a_bound_is_refused(write_tu):
    path = write_tu("TOY.zip", A=None)
    with ZipFile(path, "a", ZIP_BZIP2) as archive:
        archive.writestr("TOY_A.txt", "1,2\n")
    with pytest.raises(InputError, match="Unpack the archive"):
        load_dataset(path)


@pytest.mark.parametrize(
    ("module", "limit"),
    [
        (files, "MAX_FILE_BYTES"),
        (reader, "MAX_GRAPHS"),
        (reader, "MAX_NODES"),
        (tables, "MAX_COLUMNS"),
    ],
)
def test_each_limit_refuses(write_tu, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 1)
    with pytest.raises(InputError, match="limit"):
        load_dataset(write_tu())


def test_an_endless_line_is_refused(write_tu):
    with pytest.raises(InputError, match="has a line over the limit"):
        load_dataset(write_tu(A=b"1" * (9 << 20)))


@rewrites_files
@given(st.data())
def test_any_graphs_read_as_a_plain_reading_gives_them(write_tu, any_parser, data):
    indicator = data.draw(st.lists(st.integers(1, 4), min_size=1, max_size=10))
    nodes = range(len(indicator))
    inside = [(a, b) for a in nodes for b in nodes if indicator[a] == indicator[b]]
    edges = data.draw(st.lists(st.sampled_from(inside), max_size=20))
    dataset = load_dataset(
        write_tu(
            A="".join(f"{a + 1}, {b + 1}\n" for a, b in edges),
            graph_indicator="".join(f"{graph}\n" for graph in indicator),
            graph_labels="0\n1\n0\n1\n",
        )
    )
    order = sorted(nodes, key=indicator.__getitem__)
    assert neighbours(dataset) == [
        [i for i, b in enumerate(order) if (a, b) in edges or (b, a) in edges] for a in order
    ]
    assert describe(dataset)["edges"] == len({frozenset(edge) for edge in edges})


@rewrites_files
@given(st.lists(st.sampled_from(["1,2\n", "2, 3\n", *'12,; .-+e"#\r\n\t\0']), max_size=8))
def test_both_parsers_agree_on_any_text(write_tu, monkeypatch, pieces):
    path = write_tu(A="".join(pieces))
    outcomes = []
    for threshold in (0, 1000):
        monkeypatch.setattr(tables, "LARGE_FILE_BYTES", threshold)
        try:
            outcomes.append(neighbours(load_dataset(path)))
        except InputError as error:
            outcomes.append(str(error))
    assert outcomes[0] == outcomes[1]


def test_a_zip_with_any_byte_damaged_is_refused_or_read_right(write_tu):
    path = write_tu("TOY.zip", prefix="TOY/")
    whole = path.read_bytes()
    for at in range(len(whole)):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :])
        with suppress(InputError):
            assert neighbours(load_dataset(path)) == TOY_NEIGHBOURS


@pytest.mark.parametrize(
    ("name", "published"),
    [
        ("MUTAG", (188, 2, 17.93, 19.79)),
        ("PROTEINS", (1113, 2, 39.06, 72.82)),
        ("ENZYMES", (600, 6, 32.63, 62.14)),
        ("NCI1", (4110, 2, 29.87, 32.30)),
        ("PTC_MR", (344, 2, 14.29, 14.69)),
        ("IMDB-BINARY", (1000, 2, 19.77, 96.53)),
        ("REDDIT-BINARY", (2000, 2, 429.63, 497.75)),
    ],
)
def test_real_sets_have_their_published_statistics(shared_data, name, published):
    facts = describe(load_dataset(shared_data / "tu" / f"{name}.zip"))
    got = [facts[key] for key in ("graphs", "classes", "mean_nodes", "mean_edges")]
    assert got == pytest.approx(published, abs=0.005)


def test_a_small_set_loads_without_heavy_imports(write_tu):
    script = "import sys, gnnx.datasets as d; d.load_dataset(sys.argv[1]); print(*sys.modules)"
    command = [sys.executable, "-c", script, write_tu()]
    modules = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert not {"torch", "torch_geometric", "numba", "polars", "scipy"} & set(modules)


@pytest.mark.parametrize("number", ["1,05", "-0,5"])
def test_a_decimal_comma_that_cannot_be_two_columns_is_refused(write_tu, number):
    with pytest.raises(InputError, match=r"attributes.txt, line 7: .*comma within a number"):
        load_dataset(write_tu(node_attributes="1,5\n" * 6 + number))
