import socket
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest

from gnnx.experiments.tracking import Entry, redacted, scrubbed, tracking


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


@pytest.mark.parametrize(
    ("uri", "said"),
    [
        ("postgresql://ann:Open@Sesame@db/x", 'could not translate host name "sesame@db"'),
        ("https://ann:Open%20Sesame@db", "401 for ann with Open Sesame"),
        ("https://ann:Open Sesame@db", "https://ann:Open%20Sesame@db/api failed"),
        ("http://ann:Sesame/open@db", "Port could not be cast to integer value as 'Sesame'"),
    ],
)
def test_no_form_or_piece_of_a_password_is_left_in_an_error(uri, said):
    assert "sesame" not in scrubbed(said, uri).lower()


def runs_in(database):
    with closing(sqlite3.connect(database)) as connection:
        active = "select name, status from runs where lifecycle_stage = 'active' order by name"
        return connection.execute(active).fetchall()


def test_two_commands_share_a_new_database(tmp_path, monkeypatch):
    database = tmp_path / "late" / "mlflow.db"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{database}")
    with tracking() as one, tracking() as other:
        for group, tracker in {"a": one, "b": other}.items():
            tracker.log(group, Entry("", group, "RUNNING"))
            tracker.log(group, Entry("0", f"{group} child", metrics={"score": 1}))
            tracker.log(group, Entry("", group))
    assert (one.error, other.error) == (None, None)
    assert runs_in(database) == [(name, "FINISHED") for name in ("a", "a child", "b", "b child")]


def test_an_outage_loses_nothing_and_a_request_that_took_effect_leaves_no_twin(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
    from mlflow import MlflowClient

    from gnnx.experiments import mlflow_process

    create, faults = MlflowClient.create_run, ["down", "no answer", "repeated", "down"]

    def unreliable(*arguments):
        fault = faults.pop(0) if faults else None
        if fault in ("no answer", "repeated"):
            create(*arguments)
        if fault in ("down", "no answer"):
            raise ConnectionError(fault)
        return create(*arguments)

    class Inbox(list):
        ended = SimpleNamespace(is_set=lambda: False, wait=lambda seconds: None)

    monkeypatch.setattr(MlflowClient, "create_run", unreliable)
    monkeypatch.setattr(mlflow_process.signal, "signal", lambda *_: None)
    entries = [
        Entry("", "parent", "RUNNING"),
        Entry("0", "first"),
        Entry("1", "refused", metrics={"a[b]": 1}),
        Entry("2", "second"),
        Entry("", "parent"),
    ]
    assert "a[b]" in mlflow_process._deliver(Inbox(("group", entry) for entry in entries))
    assert runs_in(tmp_path / "mlflow.db") == [
        ("first", "FINISHED"),
        ("parent", "FINISHED"),
        ("refused", "KILLED"),
        ("second", "FINISHED"),
    ]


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
    assert runs_in("mlflow.db") == [("child", "FINISHED"), ("parent", "KILLED")]
