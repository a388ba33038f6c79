from pathlib import Path
from types import SimpleNamespace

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


@pytest.fixture
def install(monkeypatch):
    """`install(kind, name, plugin)` makes a plugin look pip-installed, in this process."""
    from gnnx.core import registry

    real, extra = registry._entry_points, []
    monkeypatch.setattr(
        registry, "_entry_points", lambda kind: (*real(kind), *(p for k, p in extra if k == kind))
    )

    def add(kind, name, plugin, distribution="their-plugin"):
        def load():
            if isinstance(plugin, Exception):
                raise plugin
            return plugin

        dist = SimpleNamespace(name=distribution)
        extra.append((kind, SimpleNamespace(name=name, dist=dist, load=load)))

    return add


@pytest.fixture(scope="session")
def pack_graphs():
    """`pack_graphs([(nodes, edges), ...], targets, **columns)` builds `Graphs`."""
    import numpy as np

    from gnnx.core.arrays import offsets_of
    from gnnx.core.data import Graphs

    def pack(graphs, targets=None, **columns):
        starts = offsets_of(np.array([nodes for nodes, _ in graphs]))
        around = [set() for _ in range(starts[-1])]
        for start, (_, edges) in zip(starts, graphs, strict=False):
            for a, b in edges:
                around[start + a].add(start + b)
                around[start + b].add(start + a)
        targets = np.arange(len(graphs)) % 2 if targets is None else np.array(targets)
        return Graphs(
            starts,
            offsets_of(np.array([len(nodes) for nodes in around])),
            np.array([node for nodes in around for node in sorted(nodes)], np.int32),
            targets,
            tuple(map(str, range(targets.max() + 1))),
            **columns,
        )

    return pack
