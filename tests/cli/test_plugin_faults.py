import pytest
from typer.testing import CliRunner

from gnnx.cli.app import app
from gnnx.core.checks import check

PLUGINS = """
import torch
from gnnx.core import Aggregator

class Sound(Aggregator):
    def forward(self, hood):
        return hood.sum()

class Raises(Aggregator):
    def forward(self, hood):
        return hood.total()

class Wide(Aggregator):
    def forward(self, hood):
        return torch.cat([hood.sum(), hood.max()], 1)

class NoSuper(Aggregator):
    def __init__(self, width, context):
        self.out_width = width

    def forward(self, hood):
        return hood.sum()

class Shifts(Aggregator):
    def forward(self, hood):
        _, row = hood.index.unique_consecutive(return_inverse=True)
        return torch.zeros_like(hood.centres).index_add(0, row, hood.messages())

class Borrows(Aggregator):
    def forward(self, hood):
        return torch.where(hood.size > 0, hood.max(), hood.max().roll(1, 0))
"""


@pytest.fixture(autouse=True)
def _plugin_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(PLUGINS)


def train(name):
    settings = f"aggregator=mine.py:{name}", "epochs=1", "max_folds=1", "layers=1"
    return CliRunner().invoke(app, ["train", "--out=run", *(f"--set={s}" for s in settings)])


@pytest.mark.parametrize(
    ("name", "status", "message"),
    [
        ("Raises", 1, "mine.py, line 11: return hood.total()"),
        ("Wide", 1, "[nodes, out_width]"),
        ("NoSuper", 2, "must call super().__init__"),
    ],
)
def test_a_faulty_plugin_gets_one_message(name, status, message):
    result = train(name)
    assert (result.exit_code, type(result.exception)) == (status, SystemExit)
    assert message in result.stderr


def test_a_model_is_never_run_with_other_code_of_the_same_name(tmp_path):
    assert train("Sound").exit_code == 0
    for folder, text in ("moved", PLUGINS), ("other", PLUGINS.replace("sum()", "max()")):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "mine.py").write_text(text)
    card = tmp_path / "run/repeat-0-fold-0/model.json"
    card.write_text(card.read_text().replace(str(tmp_path), "/elsewhere"))

    moved, other = (
        CliRunner().invoke(app, ["predict", "run", "cardinality", f"--plugin={at}/mine.py:Sound"])
        for at in ("moved", "other")
    )

    assert (moved.exit_code, other.exit_code) == (0, 2)
    assert "another text" in other.stderr


@pytest.mark.parametrize("name", ["Shifts", "Borrows"])
def test_a_leak_across_an_empty_neighbourhood_fails_the_check(name):
    assert "leaks" in check(f"mine.py:{name}").failed
