"""A whole `gnnx tune`, against the same trials of the PyG model under plain Ray Tune.

Both are timed from the shell, start-up included. The baseline reports once per fold, reuses its
actors, and logs nothing to MLflow.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from measuring import table

GOAL = 10


def pyg_search(configs):
    from cpan_pyg import as_data, train_fold

    from gnnx.core.cpan.folds import draw_folds
    from gnnx.core.run import GraphRun
    from gnnx.datasets import load_dataset
    from gnnx.experiments.ray_session import local_ray

    graphs = load_dataset(configs[0]["dataset"]).data

    def trial(config, data):
        from ray import tune

        run = GraphRun(**config["run"])
        for fold in draw_folds(run, graphs.targets, None):
            epochs = train_fold(run, data, len(graphs.classes), fold.split)
            _, validation, test = max(epochs, key=lambda scores: scores[1])
            tune.report({"validation": validation, "test": test})

    environment = {"OMP_NUM_THREADS": "1", "PYTHONPATH": str(Path(__file__).parent)}
    with local_ray(os.cpu_count(), environment=environment) as scratch:
        from ray import tune

        results = tune.Tuner(
            tune.with_parameters(trial, data=as_data(graphs, configs[0]["features"])),
            param_space={"run": tune.grid_search(configs)},
            tune_config=tune.TuneConfig(reuse_actors=True),
            run_config=tune.RunConfig(storage_path=str(scratch), verbose=0),
        ).fit()
        if results.errors:
            raise results.errors[0]


def timed(command, folder, given=None):
    started = time.perf_counter()
    done = subprocess.run(command, cwd=folder, input=given, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - started, done.stdout


def search(epochs):
    settings = "dataset=MUTAG", "search.samples=1", f"epochs={epochs}", "device=cpu"
    command = [Path(sys.executable).with_name("gnnx"), "tune", "--space", "cpan.yaml", "--json"]
    with TemporaryDirectory() as folder:
        ours, output = timed([*command, *(f"--set={setting}" for setting in settings)], folder)
        configs = [trial["config"] for trial in json.loads(output)["trials"]]
        theirs, _ = timed([sys.executable, Path(__file__).resolve()], folder, json.dumps(configs))
    work = (
        f"{len(configs)} trials × 10 folds × {epochs} epochs, batches of {configs[0]['batch_size']}"
    )
    row = work, f"{theirs:.0f}", f"{ours:.1f}", f"**{theirs / ours:.1f}×**"
    table("A whole search on MUTAG, on all cores", ("Work", "PyG, s", "gnnx, s", "gnnx"), [row])
    return {"gnnx tune": {"gnnx": theirs / ours, "goal": GOAL}}


if __name__ == "__main__":
    pyg_search(json.load(sys.stdin))
