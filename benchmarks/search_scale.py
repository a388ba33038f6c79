"""What a search costs beside its trials: 1,000 short ones, and one core against two (Linux).

python benchmarks/search_scale.py [many] [cores]
"""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import psutil
from measuring import table

SHORT = {
    "aggregator": "sum",
    "lr": {"loguniform": [1e-3, 1e-1]},
    "epochs": 2,
    "layers": 2,
    "max_folds": 1,
    "search": {"samples": 1000},
}
LONG = "dataset=MUTAG", "search.samples=1", "epochs=150"


class Moment(NamedTuple):
    """As a trial ended. Times are seconds since the start; `driver` is its processor time."""

    trial: int
    wall: float
    driver: float
    megabytes: float


def watch(folder, arguments, cores):
    """Run a search on that many cores. Return its moments, its length and its result."""
    command = [Path(sys.executable).with_name("gnnx"), "tune", "--json", "--set=device=cpu"]
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    started, moments = time.perf_counter(), []
    with Path(folder, "result").open("w+") as output:
        process = psutil.Popen(
            [*command, *arguments],
            cwd=folder,
            stdout=output,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: os.sched_setaffinity(0, allowed),
        )
        for line in process.stderr:
            if ended := re.match(r" *\d+/\d+  #(\d+)", line):
                used, size = sum(process.cpu_times()[:2]), process.memory_info().rss / 2**20
                moments.append(Moment(int(ended[1]), time.perf_counter() - started, used, size))
        if process.wait():
            sys.exit(line)
        output.seek(0)
        return moments, time.perf_counter() - started, json.load(output)


def many():
    with TemporaryDirectory() as folder:
        Path(folder, "short.yaml").write_text(json.dumps(SHORT))
        moments, whole, result = watch(folder, ["--space=short.yaml"], 2)
    first, last, count = moments[99], moments[-1], len(moments) - 100
    training = sum(result["trials"][moment.trial]["seconds"] for moment in moments[100:])
    sizes = [f"{moments[n - 1].megabytes:.0f}" for n in (100, 250, 500, 750, 1000)]
    table(
        "1,000 trials of one fold and two epochs, on two cores",
        ("Measure", "Value"),
        [
            ("Whole command, s", f"{whole:.1f}"),
            ("Before the first trial ends, s", f"{moments[0].wall:.1f}"),
            ("After the last, s", f"{whole - last.wall:.1f}"),
            ("Trials a second", f"{count / (last.wall - first.wall):.0f}"),
            ("A trial's training, ms", f"{1e3 * training / count:.0f}"),
            (
                "A worker's wait between two trials, ms",
                f"{1e3 * (2 * (last.wall - first.wall) - training) / count:.0f}",
            ),
            (
                "The driver's processor time for a trial, ms",
                f"{1e3 * (last.driver - first.driver) / count:.1f}",
            ),
            ("The driver's memory after 100, 250, 500, 750 and 1,000, MB", ", ".join(sizes)),
        ],
    )


def cores():
    found = []
    for count in 1, 2:
        with TemporaryDirectory() as folder:
            settings = [f"--set={setting}" for setting in LONG]
            _, whole, result = watch(folder, ["--space=cpan.yaml", *settings], count)
        found.append((count, whole, result["budget"]["seconds"]))
    table(
        "cpan.yaml on MUTAG: 10 trials × 10 folds × 150 epochs",
        ("Cores", "Whole command, s", "Training, summed over trials, s", "Speed-up"),
        [(str(n), f"{w:.1f}", f"{t:.1f}", f"{found[0][1] / w:.2f}×") for n, w, t in found],
    )


if __name__ == "__main__":
    for name in sys.argv[1:] or ("many", "cores"):
        {"many": many, "cores": cores}[name]()
