import json
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from gnnx.cli.app import app

STORED = Path(__file__).with_name("stored")


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """Work in a copy of what earlier versions wrote."""
    here = shutil.copytree(STORED / "0.1.0", tmp_path / "mes données")
    shutil.copytree(STORED / "later", here, dirs_exist_ok=True)
    monkeypatch.chdir(here)
    monkeypatch.setenv("GNNX_DATA", "data")
    monkeypatch.setenv("GNNX_CACHE", "cache")
    return here


@pytest.fixture
def gnnx():
    return lambda line: CliRunner().invoke(app, line.split(), catch_exceptions=False)


@pytest.fixture
def edit():
    def edit(pattern, change):
        paths = list(Path().glob(pattern))
        assert paths
        for path in paths:
            document = json.loads(path.read_text())
            change(document)
            path.write_text(json.dumps(document))

    return edit
