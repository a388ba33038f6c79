import json
import sys
from importlib import import_module
from pathlib import Path
from typing import ClassVar

import pytest

from gnnx.core import Aggregator, InputError, supplied
from gnnx.core.checks.examples import toy_frameworks
from gnnx.core.data import Dataset
from gnnx.datasets import to_pyg
from gnnx.experiments import train, tune
from gnnx.experiments.argumentation import retraining
from gnnx.experiments.settings import assignment, read_settings
from gnnx.experiments.space import read_space

SOURCE = """from gnnx.core import Aggregator
class Mine(Aggregator):
    def forward(self, hood):
        return hood.sum()
"""


def space_of(*assignments):
    return read_space(read_settings(None, map(assignment, assignments)).values)


@pytest.mark.parametrize(
    ("assignments", "drawn"),
    [
        (["search.samples=4"], {"options.heads": (1, 2, 4, 8)}),
        (["dropout={choice: [0]}"], {"dropout": (0,), "options.heads": (1, 2, 4, 8)}),
        (["search.samples=4", "options.heads={choice: [3]}"], {"options.heads": (3,)}),
        (["search.samples=4", "options.heads=2"], {}),
        (["search.samples=4", "search.algorithm=grid"], {}),
        ([], {}),
    ],
)
def test_a_search_draws_the_options_that_its_space_leaves_out(assignments, drawn):
    space = space_of("aggregator={grid: [sum, attention]}", *assignments)
    assert {key: range_.values for key, range_ in space.drawn.items()} == drawn
    assert not space.settings({"aggregator": "sum", **space.samples(0)[0]}).get("options")


def test_plugins_that_differ_on_a_range_leave_it_to_the_user(install):
    class Rival(Aggregator):
        ranges: ClassVar = {"heads": {"choice": [3]}}

        def __init__(self, width, context, *, heads=3):
            super().__init__(width, context)

        def forward(self, hood):
            return hood.sum()

    install("aggregator", "rival", Rival)
    both = "aggregator={grid: [rival, attention]}", "search.samples=2"
    with pytest.raises(InputError, match=r"rival and attention differ .* options\.heads"):
        space_of(*both)
    assert space_of(*both, "options.heads=2").fixed["options.heads"] == 2


def test_each_row_of_the_suite_gets_its_own_options(tmp_path):
    settings = {"dataset": Dataset("toy", toy_frameworks(5, 4)), "options": {"heads": 2}}
    work = retraining.prepare(["sum", "attention"], "quick", 1, settings, tmp_path)
    assert [run.options for run in work.runs] == [{}, {"heads": 2}]


def test_a_files_best_trial_trains_from_any_folder(inline, trees, tmp_path, monkeypatch):
    Path("mine.py").write_text(SOURCE)
    space = read_settings({"dataset": trees}, [assignment("aggregator={grid: [mine.py:Mine]}")])
    best = tune(space, out="search", progress=False).best
    monkeypatch.chdir("search")
    monkeypatch.setattr(supplied, "_known", {})
    again = train("best.yaml", progress=False)
    assert again.config["aggregator"] == f"{tmp_path / 'mine.py'}:Mine"
    assert again.validation_score == best.validation_score


def test_a_run_does_not_resume_with_other_code(inline, trees):
    Path("mine.py").write_text(SOURCE)
    run = {"dataset": trees, "aggregator": "mine.py:Mine"}
    for command in train, tune:
        command(run, out=command.__name__, progress=False)
        command(run, out=command.__name__, progress=False, resume=True)
    Path("mine.py").write_text(SOURCE.replace("sum", "max"))
    for command in train, tune:
        with pytest.raises(InputError, match=r"the text of .*mine\.py:Mine was"):
            command(run, out=command.__name__, progress=False, resume=True)


@pytest.fixture
def editable(install, tmp_path, monkeypatch):
    """The installed aggregator `theirs`, and the files of its class and of its base."""
    own, base = tmp_path / "their_class.py", tmp_path / "their_base.py"
    own.write_text("from their_base import Mine\nclass Theirs(Mine): ...\n")
    base.write_text(SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    install("aggregator", "theirs", import_module(own.stem).Theirs)
    yield own, base
    del sys.modules[own.stem], sys.modules[base.stem]


@pytest.mark.parametrize("edited", [0, 1])
@pytest.mark.parametrize(
    ("command", "aggregator"), [(train, "Theirs"), (tune, {"grid": ["sum", "Theirs"]})]
)
def test_a_run_does_not_resume_with_an_edited_installed_plugin(
    inline, trees, editable, command, aggregator, edited
):
    run = {"dataset": trees, "aggregator": aggregator}
    command(run, out="out", progress=False)
    command(run, out="out", progress=False, resume=True)
    editable[edited].write_text(editable[edited].read_text() + "scale = 2\n")
    with pytest.raises(InputError, match="the code of the aggregator theirs was"):
        command(run, out="out", progress=False, resume=True)


def test_a_run_that_stored_no_digest_resumes_and_has_one_from_then_on(inline, trees, editable):
    run = {"dataset": trees, "aggregator": "theirs"}
    first = train(run, out="out", progress=False)
    manifest = json.loads(Path("out/run.json").read_text())
    del manifest["identity"]["the code of the aggregator theirs"]
    Path("out/run.json").write_text(json.dumps(manifest))
    assert train(run, out="out", progress=False, resume=True).epochs.equals(first.epochs)
    editable[1].write_text(SOURCE.replace("sum", "max"))
    with pytest.raises(InputError, match="the code of the aggregator theirs was"):
        train(run, out="out", progress=False, resume=True)


def test_the_suites_identity_holds_the_code_of_each_installed_row(editable, tmp_path):
    settings = {"dataset": Dataset("toy", toy_frameworks(5, 4))}
    work = retraining.prepare(["sum", "theirs"], "quick", 1, settings, tmp_path)
    assert [key for key in work.identity() if "code" in key] == [
        "the code of the aggregator theirs"
    ]


def test_a_missing_file_is_named_with_the_line_that_asks_for_it(tmp_path):
    (tmp_path / "run.yaml").write_text("epochs: 1\naggregator: gone.py:Mine\n")
    with pytest.raises(InputError, match=r"run\.yaml, line 2: Cannot read the plugin file gone"):
        train(tmp_path / "run.yaml")


def test_a_list_of_data_and_a_pyg_dataset_train_alike(trees):
    from torch_geometric.data import InMemoryDataset

    graphs, packed = to_pyg(trees), InMemoryDataset()
    packed.data, packed.slices = packed.collate(graphs)
    brief = {"epochs": 1, "folds": 2, "progress": False}
    first, second = (train(dataset=data, **brief).epochs for data in (graphs, packed))
    assert first.equals(second)
    with pytest.raises(InputError, match="got a single Data"):
        train(dataset=graphs[0])
