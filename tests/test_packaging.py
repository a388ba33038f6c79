"""The root project bundles the members, so it must say all that they say."""

import re
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
WHOLE = tomllib.loads((ROOT / "pyproject.toml").read_text())
MEMBERS = {
    path.parent.name: tomllib.loads(path.read_text())["project"]
    for path in ROOT.glob("packages/*/pyproject.toml")
}


def test_the_root_has_the_members_dependencies():
    needed = {line for member in MEMBERS.values() for line in member["dependencies"]}
    assert set(WHOLE["project"]["dependencies"]) == {n for n in needed if not n.startswith("gnnx")}


@pytest.mark.parametrize("table", ["scripts", "entry-points"])
def test_the_root_has_the_members_entry_points(table):
    joined = {k: v for member in MEMBERS.values() for k, v in member.get(table, {}).items()}
    assert WHOLE["project"][table] == joined


def test_the_root_bundles_every_member_at_one_version():
    wheel = WHOLE["tool"]["hatch"]["build"]["targets"]["wheel"]
    assert set(wheel["only-include"]) == {f"packages/{name}/src/gnnx" for name in MEMBERS}
    assert {member["version"] for member in MEMBERS.values()} == {WHOLE["project"]["version"]}


def test_the_lock_names_public_hosts_only():
    hosts = set(re.findall(r"\w+://([^/\"]*)", (ROOT / "uv.lock").read_text()))
    assert hosts == {"pypi.org", "files.pythonhosted.org"}
