"""From what a user types to a dataset: a path, a plugin, GNNX_DATA, the cache, the TU site."""

import os
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from gnnx.core import registry
from gnnx.core.data import Dataset
from gnnx.core.errors import InputError
from gnnx.core.files import expanded, folded
from gnnx.datasets.cache import cache_folder
from gnnx.datasets.tu import catalogue
from gnnx.datasets.tu.files import check_archive, holds_tu, set_name, walk
from gnnx.datasets.tu.reader import read_tu


def load_dataset(
    name_or_path: str | os.PathLike[str], *, solve: bool = True, **solving: Any
) -> Dataset:
    """Load a dataset by path or by name, in any letter case, or raise `InputError`.

    Only the name of a published TU set, given as a string, ever causes a download from that site.

    solve: Whether to compute the labels that a folder of frameworks lacks.
    solving: The `tasks` and the `timeout` for that, as `load_frameworks` takes them.
    """
    solving = solving if solve else {"tasks": ()}
    text = os.fspath(name_or_path)
    if not text.strip():
        raise InputError("The dataset's name is empty.")
    path = expanded(text)
    try:
        if is_name(name_or_path):
            return _load_named(text.strip(), solving)
        return _load_path(path, solving)
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or text}: {error.strerror}.") from error


def is_name(given: str | os.PathLike[str]) -> bool:
    """Whether it is looked up. A folder of results that shares a dataset's name hides nothing."""
    if not isinstance(given, str) or Path(given).name != given or given.startswith("~"):
        return False
    return not _holds_data(Path(given))


def data_folders() -> list[Path]:
    """The folders that `$GNNX_DATA` lists."""
    entries = os.environ.get("GNNX_DATA", "").split(os.pathsep)
    return [expanded(entry) for entry in entries if entry]


def find_data(*names: str) -> Iterator[Path]:
    """Files and folders under `$GNNX_DATA` with one of these names, in any letter case.

    They come in the order of the variable, and within a folder the shallowest first.
    """
    wanted = set(map(folded, names))
    return (path for path in _data_paths() if folded(path.name) in wanted)


def _data_paths() -> Iterator[Path]:
    for folder in data_folders():
        if folder.exists():
            yield Path(os.path.abspath(folder))  # noqa: PTH100 (a link keeps its own name)
            yield from walk(folder)


def _load_path(path: Path, solving: Mapping[str, Any]) -> Dataset:
    if not path.exists():
        beside = [entry.name for entry in walk(path.parent, depth=1)]
        nearest = _nearest(path.name, beside)
        hint = f" Did you mean {path.with_name(nearest)}?" if nearest else ""
        raise InputError(f"There is no file or folder {path}.{hint}")
    if holds_tu(path):
        return read_tu(path)
    if _holds_frameworks(path):
        from gnnx.datasets.frameworks.folder import load_frameworks

        return load_frameworks(path, **solving)
    if archive := next((entry for entry in walk(path, depth=1) if holds_tu(entry)), None):
        raise InputError(f"{path} is not a dataset itself. Give one in it, such as {archive}.")
    raise InputError(
        f"{path} holds no dataset. Expected a folder or zip with NAME_A.txt, "
        "NAME_graph_indicator.txt and NAME_graph_labels.txt, or frameworks (.apx, .tgf, .af)."
    )


def _load_named(name: str, solving: Mapping[str, Any]) -> Dataset:
    key = folded(name)
    if key in map(folded, registry.names("dataset")):
        dataset = registry.load("dataset", name)()
        if not isinstance(dataset, Dataset):
            got = type(dataset).__name__
            raise InputError(f"The dataset plugin {name!r} returned a {got}, not a Dataset.")
        return dataset
    known = []
    downloads = cache_folder() / "tu"
    for paths in (_data_paths(), walk(downloads)):
        for path in paths:
            if (offered := _name_of(path)) is None:
                continue
            if folded(offered) == key and _holds_data(path):
                return _load_path(path, solving)
            known.append(offered)
    for published in catalogue.NAMES:
        if published.casefold() == key:
            return _download(published, downloads)
    if key in map(str.casefold, catalogue.REGRESSION):
        raise InputError(f"{name} has continuous targets, and gnnx does not do regression.")
    if Path(name).exists() or Path(name).suffix:
        return _load_path(Path(name), solving)
    raise _unknown(name, [other for other in known if folded(other) != key])


def _download(name: str, folder: Path) -> Dataset:
    from gnnx.datasets.download import download

    for listed in data_folders():
        if not listed.exists():
            raise InputError(
                f"{name} was not found, and GNNX_DATA names {listed}, which does not exist. "
                "Correct the variable, or unset it to download the set."
            )
    archive = download(f"{catalogue.SITE}/{name}.zip", folder / f"{name}.zip", check_archive)
    return read_tu(archive)


def _name_of(path: Path) -> str | None:
    """The name by which a file or folder would be asked for."""
    if path.is_dir():
        return path.name
    return path.stem if path.suffix.lower() == ".zip" else set_name(path.name)


def _holds_data(path: Path) -> bool:
    return path.exists() and (holds_tu(path) or _holds_frameworks(path))


def _holds_frameworks(path: Path) -> bool:
    from gnnx.datasets.frameworks.folder import is_framework_path

    return is_framework_path(path)


def _unknown(name: str, local: list[str]) -> InputError:
    plugins = registry.names("dataset")
    here = [path.name for path in walk(Path(), depth=1) if _name_of(path)]
    nearest = _nearest(name, [*here, *catalogue.NAMES, *local, *plugins])
    hint = f" Did you mean {nearest!r}?" if nearest else ""
    folders = [f"{path}{'' if path.exists() else ' (missing)'}" for path in data_folders()]
    return InputError(
        f"Unknown dataset {name!r}.{hint} Give a path, a plugin ({', '.join(plugins)}), a set "
        f"under GNNX_DATA ({', '.join(folders) or 'not set'}) or a TU set such as MUTAG."
    )


def _nearest(name: str, choices: list[str]) -> str | None:
    by_key = {choice.casefold(): choice for choice in choices}
    matches = get_close_matches(name.casefold(), by_key, n=1)
    return by_key[matches[0]] if matches else None
