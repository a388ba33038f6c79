from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from gnnx.core.data import Frameworks
from gnnx.datasets.frameworks import store

SIZE = 50_000
DATA = Frameworks(
    np.array([0, SIZE]),
    np.array([0, SIZE]),
    np.arange(SIZE, dtype=np.int32).repeat(2).reshape(-1, 2),
    {"DS-PR": np.zeros(SIZE, np.int8)},
    ("loops",),
    ("made up",),
)


@pytest.fixture(autouse=True)
def _own_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("GNNX_CACHE", str(tmp_path))


def test_commands_that_share_a_cache_never_read_half_an_entry(tmp_path):
    def write_and_read(_):
        store.keep("key", DATA)
        return store.recall("key").digest

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(write_and_read, range(40))) == {DATA.digest}
    assert [path.name for path in tmp_path.glob("*/*")] == ["key.safetensors"]


def test_a_full_cache_costs_no_data_and_keeps_no_half_file(tmp_path, monkeypatch):
    write = Path.write_bytes

    def fill_up(path, content):
        write(path, content[:1000])
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill_up)
    assert store.cached("key", lambda: DATA) is DATA
    assert not list(tmp_path.glob("*/*"))
