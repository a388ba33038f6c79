"""The project that `gnnx plugins new` writes."""

import re
from pathlib import Path
from string import Template
from typing import NamedTuple

from gnnx.core import registry
from gnnx.core.errors import InputError
from gnnx.core.files import atomically, expanded

TEMPLATES = Path(__file__).with_name("templates")
_LONGEST_NAME = 40


class Project(NamedTuple):
    kind: registry.Kind
    name: str
    distribution: str
    folder: Path
    source: Path


def write_project(name: str, kind: registry.Kind, folder: Path | None = None) -> Project:
    name = name.strip()
    if not re.fullmatch(r"[A-Za-z]([-_]?[A-Za-z0-9])*", name) or len(name) > _LONGEST_NAME:
        raise InputError(
            f"{name!r} cannot name a plugin. Use up to {_LONGEST_NAME} letters, digits and single "
            "hyphens, starting with a letter, such as my-mean. Choose the folder with --out."
        )
    if name.lower() in map(str.lower, registry.names(kind)):
        raise InputError(f"The {kind} {name!r} is installed already. Choose another name.")
    folder = expanded(folder or name)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists already. Name a new folder with --out.")

    words = re.split("[-_]", name.lower())
    module = "_".join(["gnnx", "plugin", *words])
    camel_case = "".join(map(str.capitalize, [*words, kind]))
    fields = {
        "name": name,
        "kind": kind,
        "module": module,
        "distribution": module.replace("_", "-"),
        "object": "load" if kind == "dataset" else camel_case,
        "interface": registry.INTERFACE,
        "source": f"src/{module}/__init__.py",
    }
    files = {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        f"src/{module}/__init__.py": f"{kind}.py",
        f"tests/test_{'_'.join(words)}.py": "test.py",
    }
    for path, template in files.items():
        text = (TEMPLATES / f"{template}.in").read_text(encoding="utf-8")
        with atomically(folder / path) as partial:
            partial.write_text(Template(text).substitute(fields), encoding="utf-8")
    return Project(kind, name, str(fields["distribution"]), folder, folder / str(fields["source"]))
