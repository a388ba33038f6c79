"""The ICCMA 2017 benchmarks: group A, on which DS-PR was run."""

import gzip
import re
import shutil
import tarfile
import zlib
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from gnnx.argumentation.files import MAX_BYTES
from gnnx.core.errors import InputError
from gnnx.datasets.cache import cache_folder
from gnnx.datasets.frameworks.folder import is_framework_path
from gnnx.datasets.lookup import find_data

NAME = "iccma17"
ARCHIVE = "A.tar.gz"
URL = f"https://argumentationcompetition.org/2017/{ARCHIVE}"
MAX_UNPACKED_BYTES = 32 << 30
DOMAINS = {
    "aba2af": "^afinput",
    "admbuster": "^admbuster",
    "barabasi_albert": "^BA_",
    "erdos_renyi": "^ER_",
    "grounded_generator": "^grd_",
    "planning2af": r"\.pddl",
    "scc_generator": "^scc_",
    "sembuster": "^sembuster",
    "stable_generator": "^stb_",
    "traffic": r"\.gml",
    "watts_strogatz": "^WS_",
}


def find_iccma(*names: str) -> Path | None:
    """A folder of frameworks with one of these names under GNNX_DATA, or else the cache's."""
    places = (*find_data(*names), cache_folder() / NAME)
    return next((path for path in places if path.is_dir() and is_framework_path(path)), None)


def fetch_iccma17() -> Path:
    """The folder of the set. Unless the user has it, the archive is downloaded and unpacked."""
    if folder := find_iccma(NAME):
        return folder
    archive = next(find_data(ARCHIVE), cache_folder() / ARCHIVE)
    if not archive.exists():
        from gnnx.datasets.download import download

        try:
            download(URL, archive, _check)
        except InputError as error:
            raise InputError(
                f"The ICCMA 2017 set is absent: GNNX_DATA has no folder named {NAME}. {error}"
            ) from None
    cache_folder().mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".", dir=cache_folder()) as scratch:
        try:
            _unpack(archive, Path(scratch, NAME))
        except (tarfile.TarError, gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(f"{archive} is damaged ({error}). Delete it, and try again.") from None
        return find_iccma(NAME) or Path(scratch, NAME).replace(cache_folder() / NAME)


def _check(archive: Path) -> None:
    """Read to the end: a server that states no length may have stopped anywhere."""
    try:
        with gzip.open(archive) as stream:
            stream.seek(MAX_UNPACKED_BYTES)
            if stream.read(1):
                raise InputError("it unpacks to far more than the ICCMA 2017 set")
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"it is cut or damaged ({error})") from None
    if not tarfile.is_tarfile(archive):
        raise InputError("it is not a tar archive")


def _unpack(archive: Path, folder: Path) -> None:
    """Keep each apx file under its domain. Only its last name is used, so none can escape."""
    unpacked = 0
    with tarfile.open(archive) as members:
        for member in members:
            name = PurePosixPath(member.name.replace("\\", "/")).name
            unpacked += member.size
            if member.size > MAX_BYTES or unpacked > MAX_UNPACKED_BYTES:
                raise InputError(f"{archive} unpacks to far more than the ICCMA 2017 set.")
            wanted = member.isfile() and re.fullmatch(r"[^.:][^:]*\.apx", name)
            if wanted and (content := members.extractfile(member)):
                domain = next((d for d, sign in DOMAINS.items() if re.search(sign, name)), "other")
                (folder / domain).mkdir(parents=True, exist_ok=True)
                with gzip.open(folder / domain / f"{name}.gz", "wb", compresslevel=1) as file:
                    shutil.copyfileobj(content, file)
    if not folder.exists():
        raise InputError(f"{archive} holds no .apx files.")
