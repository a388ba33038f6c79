"""`gnnx solve` against its targets.

python benchmarks/solving.py [commands] [limits] [neural]
"""

import subprocess
import sys
from pathlib import Path
from resource import RUSAGE_CHILDREN, getrusage
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
from measuring import table

from gnnx.argumentation import Framework, write_framework
from gnnx.datasets.frameworks.kwt import draw as draw_kwt

# The `gnnx` script, which then reports its own peak memory.
GNNX = """
import atexit, sys
peak = lambda: open("/proc/self/status").read().split("VmHWM:")[1].split()[0]
atexit.register(lambda: print(peak(), file=sys.stderr))
from gnnx.cli.app import main
main()
"""
MILLION = 1_000_000


def random(size, attacks, mutual=0.0, seed=0):
    pairs = np.random.default_rng(seed).integers(size, size=(attacks, 2))
    return Framework.of(size, np.concatenate([pairs, pairs[: int(mutual * attacks), ::-1]]))


def acyclic():
    """The grounded extension decides every argument."""
    pairs = np.sort(random(MILLION // 2, MILLION + 100).attacks, axis=1)
    return Framework.of(MILLION // 2, pairs[pairs[:, 0] != pairs[:, 1]][:MILLION])


def kwt():
    """The one of twenty with most attacks."""
    return max((each.framework for each in draw_kwt(20)), key=lambda each: len(each.attacks))


def run(framework, extension, options, repeats=1):
    """Seconds, CPU seconds and peak MB of the whole command: the best of the repeats."""

    def once(path):
        command = [sys.executable, "-c", GNNX, "solve", "-f", path, *options.split()]
        before, started = sum(getrusage(RUSAGE_CHILDREN)[:2]), perf_counter()
        done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        seconds, cpu = perf_counter() - started, sum(getrusage(RUSAGE_CHILDREN)[:2]) - before
        assert done.returncode == 0 or b"Time ran out" in done.stderr, done.stderr
        return seconds, cpu, int(done.stderr.split()[-1]) / 1024

    with TemporaryDirectory() as folder:
        write_framework(framework, path := Path(folder, f"f.{extension}"))
        seconds, cpu, megabytes = min(once(path) for _ in range(repeats))
    return f"{seconds:.2f}", f"{cpu:.2f}", f"{megabytes:,.0f}"


def commands():
    def rows():
        yield "25 arguments, all", *run(random(25, 50, 0.5), "apx", "", 5), "0.3 s"
        yield "25 arguments, one", *run(random(25, 50, 0.5), "af", "-p DC-CO -a 1", 5), "0.3 s"
        for task in ("DS-PR", "DC-PR"):
            yield f"KWT, all, {task}", *run(kwt(), "apx", f"-p {task} --json", 5), "0.3 s"
        large = acyclic()
        for extension, options in (("af", "--json"), ("af", ""), ("tgf", ""), ("apx", "--json")):
            name = f"A million attacks, all, .{extension} to {'JSON' if options else 'a table'}"
            yield name, *run(large, extension, options), "3 s, 1 GB"

    table("Whole commands", ("Framework", "Seconds", "CPU", "Peak MB", "Target"), rows())


def limits():
    pairs = Framework.of(100, [(a, a ^ 1) for a in range(100)])
    cases = {
        "Hard: 1,500 arguments, 25,000 attacks": (random(1500, 25_000), "-p DC-PR", 2),
        "Dense: 2,000 arguments, 470,000 attacks": (random(2000, 500_000), "-p DS-ST -a 1", 3),
        "Huge: a million attacks, all undecided": (random(300_000, MILLION // 2, 1), "--json", 2),
        "The same, longer": (random(300_000, MILLION // 2, 1), "--json", 6),
        "Listing 2^50 extensions": (pairs, "-p EE-PR", 1),
        "The same, for longer": (pairs, "-p EE-PR", 5),
    }
    rows = (
        (name, str(limit), *run(framework, "af", f"{options} --timeout {limit}"))
        for name, (framework, options, limit) in cases.items()
    )
    header = ("Framework", "`--timeout`", "Seconds", "CPU", "Peak MB")
    table("Time limits, to hold within 1 s", header, rows)


def neural():
    cases = {
        "25 arguments": (random(25, 50, 0.5), "", 5),
        "KWT": (kwt(), "", 5),
        "Dense: 2,000 arguments, 470,000 attacks": (random(2000, 500_000), "", 1),
        "Huge: 300,000 arguments, a million attacks": (
            random(300_000, MILLION // 2, 1),
            "--timeout 20",
            1,
        ),
    }
    rows = (
        (name, *run(framework, "af", f"--mode neural --json {options}", repeats))
        for name, (framework, options, repeats) in cases.items()
    )
    table("`--mode neural`", ("Framework", "Seconds", "CPU", "Peak MB"), rows)


if __name__ == "__main__":
    sections = {section.__name__: section for section in (commands, limits, neural)}
    if not set(sys.argv[1:]) <= set(sections):
        sys.exit(__doc__)
    for name in sys.argv[1:] or sections:
        sections[name]()
