"""Seeded fuzzing: a damaged file of any kind is read or refused, and never gives a traceback."""

import gzip
import json
import os
import re
from contextlib import suppress
from pathlib import Path
from random import Random

import pytest

from gnnx.argumentation import Framework, FrameworkError
from gnnx.core.consistency import check_structure
from gnnx.core.errors import InputError
from gnnx.datasets import describe, load_dataset, read_splits
from gnnx.experiments import predict, report
from gnnx.experiments.preparation import prepare
from gnnx.experiments.settings import read_settings
from gnnx.experiments.tables import read_parquet
from gnnx.solver import solve

pytestmark = pytest.mark.usefixtures("stored")

# For a longer search: FUZZ=100 pytest tests/formats/test_damage.py
TIMES = int(os.environ.get("FUZZ", "1"))

SCRAPS = [
    *(bytes([byte]) for byte in b"\0\t\n\r\x0c\x1a !\"#%&'()*,-./01:;<=>?@[\\]_`e{|}~\x85\xff"),
    *("é", "\ufeff", "\u2028", "٣", "nan", ".inf", "1e999", "-1", "0x", "0o8", "1_", "null"),
    *("true", "2001-01-01", r"\ud800", r"\0", "%*", "*%", "/*", "//", "<<:", "&a", "*a", "---"),
    *("!!int", "!!bool", "!!set", "!!seq", "!!map", "!!str", "%YAML", "grid"),
    *("9" * 20, "9" * 5000, "[]", "{}", '""', ": ", "- ", "? "),
]
VALUES = [None, True, -1, 0, 2, 0.5, 10**30, float("nan"), "", "x", "^.*$", "\ud800", [], [[]], {}]
TEXTS = {
    "f.apx": 'arg(a). % one\narg("b c").\n/* two */ att(a,"b c").\natt(a,a).\n',
    "f.tgf": "a first\nb\n#\na b rebuts\nb b\n",
    "f.af": "# one\np af 3\n1 2\n2 3 # two\n",
    "splits.json": '[{"test": [4, 5], "model_selection": [{"train": [0, 1], "validation": [3]}]}]',
    "space.yaml": "dataset: paths\nfolds: 3\naggregator: {grid: [attention, sum]}\n"
    "lr: &a\n  loguniform: [1e-3, 0.1]\nweight_decay: *a\noptions:\n  heads: {choice: [1, 2]}\n"
    "hidden: {integer: [4, 8]}\nsearch: {samples: 2, algorithm: random}\n",
}


def damaged(content, random):
    for _ in range(random.choice([1, 1, 2, 4])):
        edges = [0, *(found.end() for found in re.finditer(rb"\w+|\W", content))]
        start, scrap = random.choice(edges), random.choice([*SCRAPS, b""])
        stop = random.choice([start, *[edge for edge in edges if edge > start][:2]])
        if random.random() < 0.15:
            scrap = content[random.choice(edges) :][:30]
        content = content[:start] + os.fsencode(scrap) + content[stop:]
    return content


def with_one_value_replaced(content, random):
    def places(node):
        for key in node if isinstance(node, dict) else range(min(2, len(node))):
            yield node, key
            if isinstance(node[key], dict | list):
                yield from places(node[key])

    document = json.loads(content)
    node, key = random.choice(list(places(document)))
    node[key] = random.choice(VALUES)
    return json.dumps(document).encode()


def fuzz(path, read, rounds, damage=damaged):
    path = Path(path)
    clean, random = path.read_bytes(), Random(f"{path} {TIMES}")
    read()
    for _ in range(rounds * TIMES):
        path.write_bytes(content := damage(clean, random))
        try:
            with suppress(InputError):
                read()
        except BaseException as error:
            error.add_note(f"{path}: {content[:3000]!r}")
            raise


@pytest.fixture(autouse=True)
def _texts(stored):
    for name, text in TEXTS.items():
        Path(name).write_text(text)
    Path("f.af.gz").write_bytes(gzip.compress(TEXTS["f.af"].encode(), mtime=0))


@pytest.mark.parametrize("name", ["f.apx", "f.tgf", "f.af", "f.af.gz"])
def test_frameworks(name):
    def read():
        data = load_dataset(Path(name), solve=False).data
        assert ((data.attacks >= 0) & (data.attacks < data.argument_offsets[-1])).all()

    fuzz(name, read, 100)


@pytest.mark.parametrize("part", ["A", "graph_indicator", "graph_labels", "node_labels"])
def test_tu_files(part):
    fuzz(
        f"data/paths/paths_{part}.txt", lambda: check_structure(load_dataset("data/paths").data), 50
    )


@pytest.mark.parametrize("damage", [damaged, with_one_value_replaced])
def test_labels_and_splits(damage):
    labels = "data/debates/afgen/afgen-000001.labels.json"
    fuzz(labels, lambda: describe(load_dataset("data/debates/afgen", solve=False)), 50, damage)
    fuzz("splits.json", lambda: read_splits("splits.json", 6), 100, damage)


def test_spaces():
    fuzz("space.yaml", lambda: prepare(read_settings("space.yaml")), 100)


@pytest.mark.parametrize(("kind", "data"), [("graphs", "paths"), ("frameworks", "debates")])
def test_model_cards(kind, data):
    folder, dataset = f"train-{kind}/repeat-0-fold-0", load_dataset(data)
    fuzz(f"{folder}/model.json", lambda: predict(folder, dataset), 40, with_one_value_replaced)


def test_the_solvers_cards():
    def read():
        with suppress(FrameworkError):
            solve(Framework.of(2, [(0, 1), (1, 0)]), "DS-PR", mode="neural", model=folder)

    folder = "train-solver/repeat-0-fold-0"
    fuzz(f"{folder}/model.json", read, 40, with_one_value_replaced)


def test_tables():
    path = Path("train-graphs/epochs.parquet")
    fuzz(path, lambda: read_parquet(path), 20)


@pytest.mark.parametrize("suite", ["argumentation", "expressivity", "tu"])
def test_results(suite, tmp_path_factory):
    def read():
        report(f"eval-{suite}", out=tmp_path_factory.mktemp("r"))

    fuzz(f"eval-{suite}/result.json", read, 2 if suite == "tu" else 10, with_one_value_replaced)
