"""Whether every worker of a cluster would compute what this machine would."""

import pickle
import sys
from collections.abc import Iterable, Mapping, Sequence
from hashlib import sha256
from importlib import metadata, util
from pathlib import Path
from typing import Any

# This module travels to workers that may lack gnnx, so it imports gnnx within functions only.

LIBRARIES = ("torch", "numpy", "numba")
SECONDS_TO_ANSWER = 300
MISSING = "not installed"

_TRAINING = ("core/**/*.py", "aggregators/**/*.py")
_WORKING = ("experiments/worker.py", "experiments/trials.py", "experiments/parcels.py")


def check_workers(plugins: Iterable[tuple[Any, str]], gpus: bool) -> None:
    """Raise `InputError`, naming all that differs. plugins: Each one's kind and name."""
    import ray
    from ray import cloudpickle
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    from gnnx.core import registry
    from gnnx.core.errors import InputError

    names = sorted({(kind, registry.spelled(kind, name)) for kind, name in plugins})
    packed = [(kind, str(name), cloudpickle.dumps(name)) for kind, name in names]
    cloudpickle.register_pickle_by_value(sys.modules[__name__])
    ask = ray.remote(num_cpus=0, max_retries=0)(facts)
    asked = {
        ask.options(
            scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
        ).remote(packed): node["NodeManagerAddress"]
        for node in ray.nodes()
        if node["Alive"] and node["Resources"].get("GPU" if gpus else "CPU")
    }
    here = facts(packed) | {"CUDA": "built in"}
    answered, _ = ray.wait(list(asked), num_returns=len(asked), timeout=SECONDS_TO_ANSWER)
    hosts: dict[str, list[str]] = {}
    for answer, host in asked.items():
        lines = ["It did not answer."]
        if answer in answered:
            try:
                there = ray.get(answer)
            except ray.exceptions.RayError:  # it has just died, and will be given no trial
                continue
            lines = differences(here, there if gpus else there | {"CUDA": here["CUDA"]})
        for line in lines:
            hosts.setdefault(line, []).append(host)
    if hosts:
        found = [f"  {', '.join(sorted(set(each)))}: {line}" for line, each in hosts.items()]
        raise InputError("\n".join(["No trial was started, as some workers differ:", *found]))


def differences(here: Mapping[str, str], there: Mapping[str, str]) -> list[str]:
    if there["gnnx"] == MISSING:
        return [f"gnnx is {MISSING}."]
    return [
        f"{name} is {here[name]} here, and there {found.rstrip('.')}."
        for name, found in there.items()
        if found != here[name]
    ]


def facts(plugins: Sequence[tuple[Any, str, bytes]]) -> dict[str, str]:
    """Versions and digests of all that a trial's numbers depend on."""
    pyg = ["torch-geometric"] if any(name.startswith("pyg:") for _, name, _ in plugins) else []
    found = {name: _version(name) for name in (*LIBRARIES, *pyg)} | {"gnnx": _gnnx()}
    if MISSING in found.values():
        return found
    import torch

    found["CUDA"] = "built in" if torch.version.cuda or torch.version.hip else "not in its torch"
    return found | {f"The {kind} {name}": _plugin(kind, packed) for kind, name, packed in plugins}


def _version(*distributions: str) -> str:
    """A build for the CPU and one for CUDA count as the same."""
    known = (found for name in distributions for found in metadata.distributions(name=name))
    return next((found.version.partition("+")[0] for found in known), MISSING)


def _gnnx() -> str:
    """With a digest, since every checkout between two releases has the same version."""
    package = util.find_spec("gnnx")
    files = {
        path.relative_to(root).as_posix(): path
        for root in map(Path, (package and package.submodule_search_locations) or ())
        for pattern in (*_TRAINING, *_WORKING)
        for path in root.glob(pattern)
    }
    if not files:
        return MISSING
    code = sha256(b"".join(files[name].read_bytes() for name in sorted(files))).hexdigest()
    return f"{_version('gnnx', 'gnnx-cli')} (code {code[:8]})"


def _plugin(kind: Any, packed: bytes) -> str:
    try:
        from gnnx.core import registry, supplied

        name = pickle.loads(packed)  # from the driver, and with a supplied plugin's code
        if not (supplied.has_form(name) or ":" in name or name in registry.names(kind)):
            return MISSING
        registry.load(kind, name)
        code = registry.code_digest(kind, name)
    except Exception as error:
        return f"unusable: {error}"
    points = metadata.entry_points(group=f"gnnx.{kind}s", name=name)
    owner = next((point.dist for point in points), None)
    return f"{owner.name} {owner.version} (code {code[:8]})" if owner and code else "usable"
