import json
import subprocess
import sys

import cloudpickle
import pytest

from gnnx.core import Aggregator, InputError, allow_plugin, registry, supplied
from gnnx.core.agnn.saved import load_model
from gnnx.core.checks.examples import toy_frameworks, toy_graphs
from gnnx.core.cpan.classifier import load_classifier
from gnnx.core.data import Dataset
from gnnx.core.jobs import plan

SOURCE = """
from pathlib import Path
from gnnx.core import Aggregator

Path(__file__).with_suffix(".ran").touch()

class Mine(Aggregator):
    factor = 2

    def forward(self, hood):
        return self.factor * hood.sum()
"""


@pytest.fixture
def forget(monkeypatch):
    """Calling it leaves this process knowing no more than a new one."""

    def reset():
        monkeypatch.setattr(supplied, "_known", {})
        monkeypatch.setattr(supplied, "_stand_ins", {})
        supplied._execute.cache_clear()

    reset()
    return reset


@pytest.fixture
def file(tmp_path, forget):
    path = tmp_path / "my plugin.py"
    path.write_text(SOURCE)
    return path


def test_a_relative_path_is_stored_as_an_absolute_one(file, monkeypatch):
    monkeypatch.chdir(file.parent)
    assert supplied.named(" my plugin.py:Mine ") == f"{file}:Mine"
    assert registry.load("aggregator", f"{file}:Mine").factor == 2


def test_a_file_is_read_again_once_it_has_changed(file):
    supplied.named(f"{file}:Mine")
    before = supplied.source_hashes({"aggregator": [f"{file}:Mine"]})
    file.write_bytes(b"\xef\xbb\xbf" + SOURCE.replace("= 2", "= 3").replace("\n", "\r\n").encode())
    assert supplied.named(f"{file}:Mine").plugin.factor == 3
    assert supplied.source_hashes({"aggregator": [f"{file}:Mine"]}) != before
    assert supplied.source_hashes({"aggregator": "sum"}) == {}


def test_a_worker_gets_the_code_that_the_driver_read(file):
    class Local(Aggregator):
        factor = 5

        def forward(self, hood):
            return hood.sum()

    names = cloudpickle.dumps([supplied.named(f"{file}:Mine"), supplied.named(Local)])
    file.unlink()
    script = (
        "import pickle, sys; from gnnx.core.registry import load; "
        "print([load('aggregator', str(n)).factor for n in pickle.load(sys.stdin.buffer)])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], input=names).strip() == b"[2, 5]"


@pytest.mark.parametrize(
    ("data", "load"), [(toy_graphs(40, 5), load_classifier), (toy_frameworks(5, 4), load_model)]
)
def test_a_saved_model_runs_no_file_until_the_user_supplies_it(file, forget, data, load):
    settings = {"aggregator": supplied.named(f"{file}:Mine"), "epochs": 1, "hidden": 4}
    job = plan({**settings, "threads": 1}, Dataset("toy", data))
    job.train(job.folds[:1], models=file.parent)
    folder, ran = file.parent / job.folds[0].name, file.with_suffix(".ran")
    card = json.loads((folder / "model.json").read_text())
    assert card["run"]["aggregator"] == f"{file}:Mine"
    forget()
    ran.unlink()

    for key in "attention", "aggregator":
        for name in f" {file}:Mine", f"{file}::Mine", str(file), f"{file}:Mine":
            changed = {**card, "run": {**card["run"], "aggregator": "sum", key: name}}
            (folder / "model.json").write_text(json.dumps(changed))
            with pytest.raises(InputError, match=r"^.*--plugin.*in Python\.$"):
                load(folder)
    assert not ran.exists()

    allow_plugin(f"{file.rename(file.with_name('moved.py'))}:Mine")
    assert load(folder)


@pytest.mark.parametrize(
    ("source", "suffix", "message"),
    [
        (None, ":Mine", "Cannot read the plugin file .*No such file"),
        (SOURCE, "", "name the class too"),
        (SOURCE, ":mine", "Did you mean 'Mine'"),
        (SOURCE, ":Path", "Expected a subclass of Aggregator"),
        (SOURCE, ":Aggregator", "has no forward"),
        ("\nimport not_there", ":Mine", "line 2: ModuleNotFoundError"),
        ("class Mine(", ":Mine", "SyntaxError.*line 1"),
        ("raise SystemExit", ":Mine", "SystemExit"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(file, source, suffix, message):
    file.unlink() if source is None else file.write_text(source)
    with pytest.raises(InputError, match=message):
        registry.load("aggregator", supplied.named(f"{file}{suffix}"))
