"""Small files that ask for much are refused by a process that may take little memory."""

import gzip
import json
import subprocess
import sys
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import pytest

CAPPED = """
import json, resource, sys, psutil
import gnnx.core.agnn.saved, gnnx.experiments.prediction.predicting, gnnx.experiments.tuning
from typer.testing import CliRunner
from gnnx.cli.app import app

cap = psutil.Process().memory_info().data + (400 << 20)
resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
for line in sys.argv[1:]:
    done = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    print(json.dumps([done.exit_code, done.stderr]))
"""
REFUSALS = {
    "data info huge.af": "the limit is 20,000,000",
    "solve -f huge.af -p DS-PR": "the limit is 20,000,000",
    "data info many": "the limit for a dataset is 200,000,000",
    "data info bomb.af.gz": "limit of 250 times its size",
    "data info bomb.zip": "limit of 250 times its size",
    "train nested.yaml": "with its aliases expanded",
    "train long-value.yaml": "with its aliases expanded",
    "train long-key.yaml": "with its aliases expanded",
    "tune --space grid.yaml": "1,000,000,000 trials; the limit is 10,000",
    "tune --space cpan.yaml --set search.samples=1000000000": "the limit is 10,000",
    "predict train-graphs paths": "a far larger network",
    "predict train-frameworks debates": "a far larger network",
}


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's cap on memory")
def test_each_is_refused_under_a_memory_cap(stored, edit):
    levels = (f"a{i}: &a{i} [{f'*a{i - 1}, ' * 9}]\n" for i in range(1, 12))
    grids = (f"{key}: {{grid: {[*range(1, 1001)]}}}\n" for key in ("hidden", "epochs", "lr"))
    Path("many").mkdir()
    for name, text in {
        "huge.af": "p af 99999999999\n",
        **{f"many/{i}.af": "p af 20000000\n" for i in range(100)},
        "nested.yaml": "a0: &a0 x\n" + "".join(levels),
        "long-value.yaml": f"a: &a {'x' * 150_000}\nlr: {{grid: [{'*a,' * 5000}]}}",
        "long-key.yaml": f"? {'x' * 150_000}\n: {{{','.join(map(str, range(5000)))}}}",
        "grid.yaml": "".join(grids),
    }.items():
        Path(name).write_text(text)
    megabyte = b"1 1\n" * (1 << 18)
    Path("bomb.af.gz").write_bytes(gzip.compress(b"p af 1\n") + gzip.compress(megabyte) * 1000)
    with ZipFile("bomb.zip", "w", ZIP_DEFLATED) as archive:
        archive.writestr("bomb_A.txt", megabyte * 40)
    edit("train-graphs/*/model.json", lambda card: card["run"].update(hidden=8192, layers=256))
    edit("train-frameworks/*/model.json", lambda card: card["run"].update(hidden=4096))

    done = subprocess.run([sys.executable, "-c", CAPPED, *REFUSALS], capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    for line, cause in zip(done.stdout.splitlines(), REFUSALS.values(), strict=True):
        status, message = json.loads(line)
        assert status == 2
        assert cause in message
