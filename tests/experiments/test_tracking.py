import socket
import sqlite3
from contextlib import closing

import pytest

from gnnx.experiments.tracking import Entry, redacted, tracking


@pytest.mark.parametrize(
    ("uri", "shown"),
    [
        ("postgresql://ann:s3cret@localhost/db", "postgresql://ann:***@localhost/db"),
        ("https://ann:s@3/c:ret@localhost:5000", "https://ann:***@localhost:5000"),
        (
            "mysql://localhost/db?user=a&Password=s3cret&x=1",
            "mysql://localhost/db?user=a&Password=***&x=1",
        ),
        ("http://localhost:5000/mlflow", "http://localhost:5000/mlflow"),
        ("sqlite:////home/a:b/c@d/mlflow.db", "sqlite:////home/a:b/c@d/mlflow.db"),
    ],
)
def test_a_uri_is_shown_without_its_password(uri, shown):
    assert redacted(uri) == shown


def test_a_server_that_is_down_costs_a_message_without_the_password(monkeypatch):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        port = reserved.getsockname()[1]
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://ann:s3cret@127.0.0.1:{port}")
        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        with tracking() as tracker:
            for _ in range(100):
                tracker.log("group", Entry("", "x" * 10_000))
    assert str(port) in tracker.error
    assert "s3cret" not in tracker.error + tracker.uri + tracker.ui


def test_nothing_is_created_before_the_first_entry(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with tracking() as tracker:
        assert tracker.uri == f"sqlite:///{tmp_path}/mlflow.db"
    assert tracker.error is None
    assert not list(tmp_path.iterdir())


def test_the_database_is_made_where_the_command_runs_whatever_its_name(tmp_path, monkeypatch):
    folder = tmp_path / "résultats #1"
    folder.mkdir()
    monkeypatch.chdir(folder)
    with tracking() as tracker:
        tracker.log("group", Entry("", "parent", "RUNNING"))
        tracker.log("group", Entry("0", "child"))
    assert tracker.error is None
    assert set(tmp_path.rglob("*")) == {folder, folder / "mlflow.db"}
    with closing(sqlite3.connect("mlflow.db")) as database:
        runs = database.execute("select name, status from runs order by name").fetchall()
    assert runs == [("child", "FINISHED"), ("parent", "KILLED")]
