"""The deployment files keep their safe defaults, and call only commands that exist."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest
from ruamel.yaml import YAML
from typer.main import get_command

from gnnx.cli.app import app

INFRA = Path(__file__).parents[1] / "infra"


def documents(name):
    return list(YAML(typ="safe").load_all(INFRA / name))


[COMPOSE] = documents("compose.yaml")
SERVICES = COMPOSE["services"]
KUBE = {document["kind"]: document for document in documents("kuberay.yaml")}
RAY = KUBE["RayCluster"]["spec"]
NODES = [group["template"] for group in (RAY["headGroupSpec"], *RAY["workerGroupSpecs"])]
PODS = [*NODES, KUBE["Job"]["spec"]["template"]]
CONTAINERS = [
    container
    for pod in PODS
    for container in (*pod["spec"].get("initContainers", ()), *pod["spec"]["containers"])
]


def assert_exists(words):
    program, *words = words
    command = get_command(app)
    while hasattr(command, "commands"):
        command = command.commands[words.pop(0)]
    assert program == "gnnx"
    assert {w for w in words if w.startswith("--")} <= {o for p in command.params for o in p.opts}


def test_the_image_is_not_root_and_is_built_from_the_lock_alone():
    last_stage = (INFRA / "Dockerfile").read_text().rpartition("\nFROM ")[2]
    assert re.findall(r"^USER (.*)", last_stage, re.MULTILINE) == ["1000:1000"]
    assert "MLFLOW_DISABLE_TELEMETRY=true" in last_stage
    assert "uv sync --locked" in (INFRA / "install").read_text()
    assert "*" in (INFRA / "Dockerfile.dockerignore").read_text().splitlines()
    assert ".env" in (INFRA / ".gitignore").read_text().splitlines()


def test_compose_publishes_only_mlflow_and_only_on_loopback():
    ports = [port for service in SERVICES.values() for port in service.get("ports", ())]
    assert ports == ["127.0.0.1:5000:5000"]
    for name in "head", "worker", "postgres":
        assert all(COMPOSE["networks"][each]["internal"] for each in SERVICES[name]["networks"])


@pytest.mark.parametrize("name", SERVICES)
def test_a_compose_service_needs_a_secret_that_has_no_default(name):
    environment = SERVICES[name]["environment"]
    [secret] = [value for key, value in environment.items() if re.search("PASSWORD|TOKEN", key)]
    assert re.fullmatch(r"\$\{\w+:\?.*\}", secret)
    assert SERVICES[name]["cap_drop"] == ["ALL"]
    if "cluster" in SERVICES[name]["networks"]:
        assert environment["RAY_AUTH_MODE"] == "token"


def test_every_pod_has_the_token_from_a_secret_and_no_privilege():
    for container in CONTAINERS:
        environment = {entry["name"]: entry for entry in container["env"]}
        assert environment["RAY_AUTH_MODE"]["value"] == "token"
        assert environment["RAY_AUTH_TOKEN"]["valueFrom"]["secretKeyRef"].keys() == {"name", "key"}
        assert container["securityContext"]["allowPrivilegeEscalation"] is False
    for pod in PODS:
        assert pod["spec"]["securityContext"]["runAsNonRoot"]
        assert "gnnx" in pod["metadata"]["labels"]  # which the NetworkPolicy selects
    assert not re.search(
        "hostPort|hostNetwork|NodePort|LoadBalancer", (INFRA / "kuberay.yaml").read_text()
    )


def test_ray_is_started_only_by_gnnx():
    assert KUBE["RayCluster"]["metadata"]["annotations"]["ray.io/overwrite-container-cmd"] == "true"
    for container in CONTAINERS:
        assert_exists(container["command"] + container.get("args", []))
    for line in SERVICES["head"]["command"], SERVICES["worker"]["command"]:
        assert_exists(shlex.split(line))
    assert_exists(shlex.split(SERVICES["gnnx"]["entrypoint"][2].partition(">")[0]))


def test_each_slurm_job_has_a_token_of_its_own_and_the_searchs_status(tmp_path):
    for name, script in {
        "gnnx": 'echo "$RAY_AUTH_MODE $RAY_AUTH_TOKEN gnnx $*" >>calls\n'
        "case $1$2 in tune*) exit 7;; clusterstatus) until grep -q head calls; do :; done; esac",
        "srun": 'while [ "$1" != gnnx ]; do shift; done; exec "$@"',
        "scancel": "",
    }.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    job = {"SLURM_JOB_ID": "1", "SLURM_JOB_NUM_NODES": "2", "SLURM_CPUS_PER_TASK": "4"}
    job |= {"SLURMD_NODENAME": "node", "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    tokens = set()
    for _ in range(2):
        (tmp_path / "calls").write_text("")
        words = ["bash", INFRA / "gnnx.sbatch", "tune", "--space", "cpan.yaml"]
        assert subprocess.run(words, env=job, cwd=tmp_path, capture_output=True).returncode == 7
        calls = [line.split() for line in (tmp_path / "calls").read_text().splitlines()]
        assert len(calls) == 4
        for mode, token, *words in calls:
            assert (mode, len(token), token in " ".join(words)) == ("token", 64, False)
            assert_exists(words)
            tokens.add(token)
    assert len(tokens) == 2
