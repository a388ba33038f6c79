import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from gnnx.cli.app import app

FILES = {
    "floating.apx": "arg(a).arg(b).arg(c).arg(d).att(a,b).att(b,a).att(a,c).att(b,c).att(c,d).",
    "chain.tgf": "x\ny\nz\n#\nx y\ny z\n",
    "pair.af": "p af 3\n1 2\n2 1\n",
    "instance": "p af 2\n1 2\n",
    "odd.af": "p af 1\n1 1\n",
    "empty.af": "p af 0\n",
    "names.apx": 'arg("a, b"). arg("\x1b[2J"). arg("[red]é").',
    "pairs.af": "p af 30000\n" + "".join(f"{a + 1} {(a ^ 1) + 1}\n" for a in range(30_000)),
    "bad.af": "p af 2\n1 3\n",
}


@pytest.fixture(autouse=True)
def _among_the_files(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).write_text(text, encoding="utf-8")


def solve(words):
    return CliRunner().invoke(app, ["solve", *shlex.split(words)], catch_exceptions=False)


@pytest.mark.parametrize(
    ("words", "output"),
    [
        ("-p DC-CO -f pair.af -a 1", "YES\nw 1 3"),
        ("-a 1 -f pair.af -p ds-pr", "NO\nw 2 3"),
        ("-p DS-PR -f pair.af -a 1 --no-witness", "NO"),
        ("-p DS-PR -f pair.af -a 3", "YES"),
        ("-p DC-ST -f odd.af -a 1", "NO"),
        ("-p DS-ST -f odd.af -a 1", "YES"),
        ("-p SE-ST -f instance", "w 1"),
        ("-p SE-PR -f odd.af", "w"),
        ("-p SE-ST -f odd.af", "NO"),
        ("-p SE-ST -f empty.af", "w"),
        ("-p EE-PR -f chain.tgf", "w x z"),
        ("-p EE-ST -f odd.af", "NO"),
        ("-p CE-CO -f pair.af --timeout inf", "3"),
        ("-p DC-CO -f floating.apx -fo apx -a a", "YES"),
        ("-p DS-PR -f floating.apx -fo APX -a a", "NO"),
        ("-p SE-GR -f chain.tgf -fo tgf", "[x,z]"),
        ("-p SE-GR -f floating.apx -fo apx", "[]"),
        ("-p SE-ST -f odd.af -fo i23", "NO"),
        ("-p EE-PR -f odd.af -fo iccma23", "[[]]"),
        ("-p EE-ST -f odd.af -fo af", "[]"),
        ("-p CE-ST -f odd.af -fo i23", "0"),
        ("-p SE-GR -f names.apx", 'w "a, b" "\\u001b[2J" "[red]é"'),
        ("--formats", "[apx,tgf,i23]"),
    ],
)
def test_a_harness_gets_the_answer_and_nothing_else(words, output):
    done = solve(words)
    assert (done.exit_code, done.stdout, done.stderr) == (0, f"{output}\n", "")


def test_the_older_list_of_extensions_is_one_line():
    listed = solve("-p EE-PR -f floating.apx -fo apx").stdout
    assert listed in ("[[a,d],[b,d]]\n", "[[b,d],[a,d]]\n")


def test_the_solver_introduces_itself_and_lists_its_tasks():
    assert re.fullmatch(r"gnnx \d\S+\n.+\n", solve("").stdout)
    assert re.fullmatch(r"\[DC-CO(,[A-Z]{2}-[A-Z]{2}){19}\]\n", solve("--problems").stdout)


@pytest.mark.parametrize("words", ["--timeout 0", "--mode grounded", "--timeout 0 -fo apx"])
def test_a_predicted_answer_is_bare_and_flagged(words):
    done = solve(f"-p DS-PR -f floating.apx -a d {words}")
    assert (done.exit_code, done.stdout) == (0, "NO\n")
    assert "predicted" in done.stderr


def test_a_proof_without_its_witness_is_flagged():
    done = solve("-p DC-PR -f pair.af -a 3 --timeout 0")
    assert done.stdout == "YES\n"
    assert "proven, but" in done.stderr


@pytest.mark.parametrize(
    ("words", "output"),
    [
        ("-p DS-PR -a a --mode exact", "UNKNOWN\n"),
        ("-p SE-PR", "UNKNOWN\n"),
        ("-p CE-CO", "UNKNOWN\n"),
        ("-p EE-CO", "w\nUNKNOWN\n"),
        ("-p EE-CO -fo apx", "[[]\nUNKNOWN\n"),
    ],
)
def test_no_answer_cannot_pass_for_one(words, output):
    done = solve(f"-f floating.apx --timeout 0 {words}")
    assert (done.exit_code, done.stdout) == (1, output)


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("-p DS-PR -f odd.af", {"arguments": {"1": {"accepted": False, "proven": True}}}),
        (
            "-p DC-PR -f odd.af --mode exact --timeout 0",
            {"arguments": {"1": {"accepted": None, "proven": False}}, "proven": False},
        ),
        ("-f empty.af", {"task": "DS-PR", "mode": "auto", "arguments": {}, "proven": True}),
        ("-p DC-ST -f pair.af -a 2", {"argument": "2", "accepted": True, "witness": ["2", "3"]}),
        ("-p SE-ST -f odd.af", {"extension": None, "proven": True}),
        ("-p EE-GR -f names.apx", {"extensions": [["a, b", "\x1b[2J", "[red]é"]], "proven": True}),
        ("-p EE-CO -f pair.af --timeout 0", {"extensions": [["3"]], "proven": False}),
        ("-p CE-PR -f pairs.af", {"count": 2**15_000}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_json_is_one_document(words, expected):
    done = solve(f"{words} --json")
    document = json.loads(done.stdout)
    assert done.exit_code == 0
    assert {key: document[key] for key in expected} == expected


def test_the_table_marks_each_answer():
    lines = solve("-p DC-PR -f pair.af --mode grounded").stdout.splitlines()
    assert [line.split() for line in lines[2:4]] == [
        ["2", "rejected", "predicted"],
        ["3", "accepted", "proven"],
    ]
    assert lines[-1] == "3 arguments; 1 accepted, 2 rejected; 1 proven, 2 predicted."
    assert "\x1b" not in solve("-f names.apx").stdout


@pytest.mark.parametrize(
    ("words", "text"),
    [
        ("-f chain.tgf --explain z", "{z, x}\n  y attacks z, but x attacks y."),
        ("-f chain.tgf --explain x", "Nothing attacks x."),
        ("-f floating.apx --explain a", "leaves it out: {b, d}\nThese members attack a: {b}"),
        ("-f floating.apx --explain d -p DS-GR", "does not defend d against {c}"),
        ("-f floating.apx --explain d --mode grounded", "predicted to be rejected"),
        ("-f odd.af --explain 1 -p DS-ST", "There is no stable extension"),
        ("-f chain.tgf --explain z --json", '{"target": "z", "attacker": "y", "defender": "x"}'),
    ],
)
def test_an_explanation_gives_the_reason(words, text):
    assert text in solve(words).stdout


@pytest.mark.parametrize(
    ("words", "label"),
    [("", "d: accepted"), ("-a d", "a: rejected"), ("-a a", "b: in"), ("-p SE-GR", "d: undecided")],
)
def test_a_picture_shows_the_set_behind_the_answer_or_else_all_answers(words, label):
    assert solve(f"-f floating.apx --draw out/f.svg {words}").exit_code == 0
    assert label in Path("out/f.svg").read_text()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("-p DS-PR", "with -f"),
        ("--timeout 5", "with -f"),
        ("-f pair.af --model absent", "holds no model"),
        ("-f absent.apx", "absent.apx: No such file"),
        ("-f bad.af", "bad.af, line 2: argument 3 is out of range"),
        ("-f pair.af -p DS-SST", "Unknown task"),
        ("-f pair.af -a 4", "The arguments are 1 to 3"),
        ("-f pair.af -fo csv", "Unknown format"),
        ("-f pair.af --timeout -1", "0 or more seconds"),
        ("-f pair.af -a 1 --explain 2", "different arguments"),
        ("-f pair.af --draw pair.af", "ends in .svg"),
        ("-f pairs.af --draw f.svg", "up to 200 arguments"),
    ],
)
def test_bad_input_exits_2_with_its_cause(words, message):
    done = solve(words)
    assert (done.exit_code, done.stdout) == (2, "")
    assert message in done.stderr
    assert {path.name for path in Path().iterdir()} == set(FILES)


def test_the_network_gives_probabilities_in_every_form_of_output():
    words = "-p DC-PR -f pair.af --mode neural"
    answers = json.loads(solve(f"{words} --json").stdout)["arguments"]
    assert answers["3"] == {"accepted": True, "proven": True, "probability": 1}
    assert answers["1"] == {"accepted": True, "proven": False, "probability": pytest.approx(1, 0.1)}
    assert json.loads(solve(f"{words} -a 1 --json").stdout)["probability"] > 0.9
    assert "a simple rule" in solve(f"{words} -a 1 --timeout 0").stderr
    table = solve(words).stdout
    assert re.match(
        r"Argument +Answer +Basis +P\(accepted\)\n1 +accepted +predicted +9\d\.\d%", table
    )
    assert "did not get to" not in table
    assert "did not get to 2 of them" in solve(f"{words} --timeout 0").stdout
    assert "puts acceptance at 9" in solve(f"{words} -a 1").stderr


@pytest.mark.parametrize(("mode", "used"), [("auto", {"pysat"}), ("neural", {"safetensors"})])
def test_solving_imports_nothing_heavy(mode, used):
    script = "import sys, gnnx.cli.app as g; g.app(standalone_mode=False); print(*sys.modules)"
    command = [sys.executable, "-c", script, "solve", "-f", "floating.apx", "--mode", mode]
    modules = set(subprocess.check_output(command, text=True).split())
    assert modules & {"pysat", "safetensors"} == used
    assert not modules & {"torch", "numba", "scipy", "polars", "ray", "mlflow", "rich"}
