from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gnnx.core.errors import InputError
from gnnx.experiments import yaml_files
from gnnx.experiments.ranges import read_range
from gnnx.experiments.settings import PACKAGED, assignment, read_settings

ROOT = Path(__file__).resolve().parents[2]
CLEAN = "lr: 1e-3\nbatch_size: {choice: [32, 128]}\nsearch:\n  samples: 2\n"


def read(tmp_path, content, *assignments):
    path = tmp_path / "space.yaml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_settings(path, map(assignment, assignments)).values


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(" ", "\N{NO-BREAK SPACE}"),
        "---\n# a comment\n\n" + CLEAN.replace(": ", ":   ") + "\n\n",
        CLEAN.replace("lr", "LR").replace("batch_size", "Batch-Size").replace("samples", "Samples"),
        CLEAN.replace("search:\n  ", "search."),
        '{"lr": 0.001, "batch_size": {"choice": [32, 128]}, "search": {"samples": 2}}',
    ],
)
def test_a_file_reads_the_same_however_it_was_typed(tmp_path, content):
    expected = {"lr": 0.001, "batch_size": {"choice": [32, 128]}, "search.samples": 2}
    assert read(tmp_path, content) == expected


def bomb(link):
    return "a0: &a0 {x: 1}\n" + "".join(
        f"a{i}: &a{i} {link.format(', '.join([f'*a{i - 1}'] * 9))}\n" for i in range(1, 10)
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("lr: 1\nepochs: 2\nlr: 3\n", 'line 3: found duplicate key "lr"'),
        ("lr: 1\nLR: 3\n", "line 2: lr is set twice"),
        ("search:\n\tsamples: 2\n", "line 2: YAML is indented with spaces"),
        ("lr: [1, 2\nepochs: 3\n", "line 2"),
        ("lr: !!python/object/apply:os.getcwd []\n", "line 1"),
        ("? [a, b]\n: 1\n", "not a name"),
        ("- lr\n", "holds no settings"),
        ("", "holds no settings"),
        ("search: 4\n", "line 1: search=4: expected a block"),
        ("lr: 1".encode("utf-16"), "not UTF-8"),
        (bomb("[{}]"), "aliases expanded"),
        (bomb("{{<<: [{}]}}"), "aliases expanded"),
        ("a: &a [*a]\n", "nested more than"),
        ("a: " + "[" * 5000, "nested more than"),
        ("#" * 300_000, "longer than"),
        ("<<: {epochs: 2}\nlr: 1\nlr: 3\n", 'line 3: found duplicate key "lr"'),
        ("lr:0.1\nepochs: 3\n", "line 1: expected `key: value`, with a colon and then a space"),
        ("epochs: 3\nlr = 0.1\n", "line 2: expected `key: value`"),
        ("epochs: 3\n  lr: 0.1\n", "line 2: this line is indented too far"),
        ('dataset: "C:\\data"', "line 1: a backslash is special"),
        ("lr: {uniform: [0,01]}", "line 1: a comma stands within a number"),
        ("lr: !!bool x", "is not YAML"),
        ("lr: 0x" + "f" * 5000, "line 1: a number has more than"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=r"space\.yaml") as caught:
        read(tmp_path, content)
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("text", "key", "value"),
    [
        ("lr=1e-4", "lr", 1e-4),
        (" batch_size = 8 ", "batch_size", 8),
        ("lr={grid: [1e-3, 1]}", "lr", {"grid": [1e-3, 1]}),
        ("lr={grid:[1e-3,1]}", "lr", {"grid": [1e-3, 1]}),
        ("lr.uniform=[0, 1]", "lr", {"uniform": [0, 1]}),
        ("search.samples=8", "search.samples", 8),
        ("options.heads={grid: [2, 4]}", "options.heads", {"grid": [2, 4]}),
        ("dataset=my data: #1/a=b", "dataset", "my data: #1/a=b"),
        ("dataset=007", "dataset", "007"),
        ("splits=null", "splits", None),
    ],
)
def test_set_replaces_one_entry(tmp_path, text, key, value):
    assert read(tmp_path, CLEAN, text) == {**read(tmp_path, CLEAN), key: value}


@pytest.mark.parametrize("text", ["lr", "lr=", "=3", "lr={grid: [1"])
def test_a_malformed_set_is_refused(text):
    with pytest.raises(InputError, match="--set"):
        assignment(text)


@pytest.mark.parametrize("name", ["cpan.yaml", "wide.yaml", "agnn.yaml"])
def test_the_packaged_spaces_are_those_of_the_checkout(name, tmp_path, monkeypatch):
    assert (PACKAGED / name).read_text() == (ROOT / name).read_text()
    monkeypatch.chdir(tmp_path)
    assert read_settings(name).values == read_settings(ROOT / name).values
    with pytest.raises(InputError, match="Cannot read"):
        read_settings(Path("elsewhere", name))
    Path(name).write_text("lr: 1")
    assert read_settings(name).values == {"lr": 1}


@pytest.mark.parametrize("name", ["007", "1.10", "1e3", "2024-01-05", "true"])
def test_a_path_that_looks_like_a_number_stays_as_written(tmp_path, name):
    assert read(tmp_path, f"Dataset: {name}\nsplits: null") == {"dataset": name, "splits": None}


@given(
    st.floats(allow_nan=False, allow_infinity=False), st.sampled_from(["", "e", "E", ".0e", "g"])
)
def test_a_number_reads_as_python_reads_it(number, style):
    text = format(number, style)
    for typed in text, text.replace("e+", "e").replace("e-0", "e-"):
        assert assignment(f"lr={typed}")[1] == float(typed)


@given(st.text() | st.sampled_from(["007", "1e3", "2024-01-05", "=", "null", "a: b", "~"]))
def test_a_written_run_reads_back(text):
    run = {"dataset": text, "options": {"x": text}}
    assert yaml_files.parse(yaml_files.dump(run), "run")[0] == run


def test_a_range_from_python_is_refused_before_it_is_listed():
    with pytest.raises(InputError, match="more than the limit of 50,000 values"):
        read_range("hidden", {"grid": range(10**9)})
