from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "gnnx",
    derandomize=True,
    max_examples=40,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("gnnx")


@pytest.fixture(scope="session")
def shared_data():
    """The benchmark data beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs ../shared/data")
    return folder


@pytest.fixture(autouse=True)
def _private_environment(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("GNNX_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))
    monkeypatch.setenv("GNNX_MIRROR", (tmp_path_factory.getbasetemp() / "no-mirror").as_uri())
    monkeypatch.delenv("GNNX_DATA", raising=False)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
