"""Time a cold load of TU archives, with gnnx and with PyG's reader.

    python benchmarks/loading.py DATA/MUTAG.zip DATA/REDDIT-MULTI-5K.zip

Each load is a fresh process on one thread. gnnx reads the zip, and its time includes its imports.
PyG is given unpacked files, and its time covers `read_tu_data` alone: no import, no unzipping
and no writing of its cache. Needs Linux or macOS.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

TARGET_SET, TARGET_SPEED_UP, TARGET_MEGABYTES = "REDDIT-MULTI-5K", 10, 1000


def read(reader: str, path: Path) -> dict[str, float]:
    if reader == "pyg":
        from torch_geometric.io import read_tu_data
    wall, cpu = time.perf_counter(), time.process_time()
    if reader == "pyg":
        edges = next(path.rglob("*_A.txt"))
        entries = read_tu_data(str(edges.parent), edges.name.removesuffix("_A.txt"))[0].num_edges
    else:
        from gnnx.datasets import load_dataset

        entries = len(load_dataset(path).data.neighbours)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {
        "wall": time.perf_counter() - wall,
        "cpu": time.process_time() - cpu,
        "megabytes": peak / 1e6 * (1 if sys.platform == "darwin" else 1024),
        "entries": entries,
    }


def measure(reader: str, archive: Path) -> dict[str, float]:
    environment = {**os.environ, "OMP_NUM_THREADS": "1", "POLARS_MAX_THREADS": "1"}
    with TemporaryDirectory() as folder:
        if reader == "pyg":
            with ZipFile(archive) as opened:
                opened.extractall(folder)
        source = folder if reader == "pyg" else archive
        command = [sys.executable, __file__, "--child", reader, source]
        result = json.loads(subprocess.check_output(command, env=environment))
    print(
        f"{archive.stem:16} {reader:5} {result['wall']:7.2f} {result['cpu']:7.2f} "
        f"{result['megabytes']:8.0f} {result['entries']:15,}",
        flush=True,
    )
    return result


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("archives", nargs="+", type=Path)
    parser.add_argument("--no-pyg", action="store_true", help="time gnnx alone")
    parser.add_argument("--child", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.child:
        print(json.dumps(read(arguments.child, arguments.archives[0])))
        return 0
    print(f"{'':22} {'wall s':>7} {'CPU s':>7} {'peak MB':>8} {'directed edges':>15}")
    met = True
    for archive in arguments.archives:
        ours = measure("gnnx", archive)
        if arguments.no_pyg:
            continue
        theirs = measure("pyg", archive)
        # The less flattering clock, because a busy machine stretches wall time unevenly.
        speed_up = min(theirs[clock] / ours[clock] for clock in ("wall", "cpu"))
        if archive.stem == TARGET_SET:
            met = speed_up >= TARGET_SPEED_UP and ours["megabytes"] < TARGET_MEGABYTES
            print(
                f"{speed_up:.1f} times as fast. Target ({TARGET_SPEED_UP} times, under "
                f"{TARGET_MEGABYTES} MB): {'met' if met else 'missed'}."
            )
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
