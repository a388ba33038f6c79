"""What a harness reads from the command, checked as a competition would check it."""

import json

import pytest
from typer.testing import CliRunner

from gnnx.argumentation import read_framework, write_framework
from gnnx.cli.app import app


def verified(rules, path, task, name):
    """The answer, once the witness that it needs has passed."""
    done = CliRunner().invoke(app, ["solve", "-p", task, "-f", str(path), "-a", name])
    assert (done.exit_code, done.stderr) == (0, "")
    answer, *lines = done.stdout.splitlines()
    accepted = {"YES": True, "NO": False}[answer]
    assert len(lines) == (accepted == task.startswith("DC"))
    for line in lines:
        mark, *members = line.split(" ")
        assert (mark, name in members) == ("w", accepted)
        assert rules.is_extension(members, task[3:])
    return accepted


@pytest.mark.parametrize("task", ["DC-CO", "DC-PR", "DC-ST", "DS-CO", "DS-PR", "DS-ST"])
def test_witnesses_of_generated_frameworks_are_extensions(judge, drawn, tmp_path, task):
    answers = set()
    for seed in range(6):
        write_framework(framework := drawn(seed, 150), path := tmp_path / "f.af")
        answers |= {verified(judge(framework), path, task, name) for name in ("1", "75", "150")}
    assert answers == {True, False}


@pytest.mark.parametrize("pattern", ["kwt/*.gz", "many-extensions/*.gz", "iccma/bara*/*.gz"])
def test_single_answers_match_the_labels_of_real_frameworks(judge, shared_data, pattern):
    for path in sorted((shared_data / "af").glob(pattern))[:4]:
        rules = judge(read_framework(path))
        labels = json.loads(path.with_suffix("").with_suffix(".labels.json").read_text())
        for task in ("DS-PR", "DC-PR"):
            for name in [*labels[task][:1], *rules.names[::60]]:
                assert verified(rules, path, task, name) == (name in labels[task])
