"""Reading, solving and generating argumentation frameworks.

python benchmarks/frameworks.py files      a million attacks in each format, and ten times fewer
python benchmarks/frameworks.py sets       the named sets from a cold cache, by family
python benchmarks/frameworks.py labels DIR [SECONDS]    solve again what labels files state
"""

import os
import sys
from collections import Counter
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np

from gnnx.argumentation import (
    UNKNOWN,
    Framework,
    acceptance,
    grounded_labelling,
    read_framework,
    write_framework,
)
from gnnx.datasets.frameworks import named
from gnnx.datasets.frameworks.folder import read_source, sources_in
from gnnx.datasets.frameworks.parallel import in_parallel


def timed(work, *arguments):
    start = perf_counter()
    return work(*arguments), perf_counter() - start


def files():
    print("Target: reading and the grounded labelling of a million attacks within 3 s")
    for attacks in (100_000, 1_000_000):
        size = attacks // 2
        framework = Framework.of(size, np.random.default_rng(0).integers(size, size=(attacks, 2)))
        _, grounding = timed(grounded_labelling, framework)
        print(f"{attacks:,} attacks: grounded labelling {grounding:.2f} s")
        with TemporaryDirectory() as folder:
            for extension in ("af", "tgf", "apx", "apx.gz"):
                write_framework(framework, path := Path(folder, f"f.{extension}"))
                print(f"  read {extension:7} {timed(read_framework, path)[1]:.2f} s")


def sets():
    print("Target: pbbg-train within 120 s on two cores")
    with TemporaryDirectory() as folder:
        os.environ["GNNX_CACHE"] = folder
        for make in (named.pbbg_test, named.pbbg_scale, named.kwt, named.pbbg_train):
            dataset, seconds = timed(make)
            print(f"{dataset.name}: {seconds:.1f} s cold, {timed(make)[1]:.2f} s cached")
            families = np.array(dataset.data.families)
            for family in np.unique(families):
                part = dataset.data.select(np.flatnonzero(families == family))
                shares = (f"{task} {part.accepted[task].mean():.2f}" for task in ("DS-PR", "DC-PR"))
                attacks = len(part.attacks) / len(part)
                print(f"  {family:16} {len(part):6,} with {attacks:5,.0f} attacks", *shares)


def compare(timeout, source):
    instance, outcomes = read_source(source), []
    for task, stated in instance.answers.items():
        found = acceptance(instance.framework, [task], timeout)[task]
        wrong = ((found != stated) & (found != UNKNOWN)).any()
        outcome = "DIFFERENT" if wrong else "out of time" if UNKNOWN in found else "equal"
        outcomes.append((task, outcome))
        if outcome != "equal":
            print(f"{source.name} {task}: {outcome}, {np.mean(found != UNKNOWN):.0%} decided")
    return outcomes


def labels(folder, seconds="10"):
    results = in_parallel(partial(compare, float(seconds)), sources_in(Path(folder)))
    counts = Counter(outcome for outcomes in results for outcome in outcomes)
    for (task, outcome), count in sorted(counts.items()):
        print(f"{task} {outcome}: {count}")
    sys.exit(any(outcome == "DIFFERENT" for _, outcome in counts))


if __name__ == "__main__":
    commands = {"files": files, "sets": sets, "labels": labels}
    if not sys.argv[1:] or sys.argv[1] not in commands:
        sys.exit(__doc__)
    commands[sys.argv[1]](*sys.argv[2:])
