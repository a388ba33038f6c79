"""Print the tables of docs/performance.md: gnnx beside PyG, on the same mathematics.

    GNNX_DATA=FOLDER python benchmarks/speed.py [PART]... [--compile] [--plot FILE.svg]

Run it on an idle Linux machine. The parts are cpan, aggregators, agnn, tune, waits and growth.
"""

import argparse
import os

import cpan_speed
import tune_speed
import waits

PARTS = ("cpan", "aggregators", "agnn", "tune", "waits", "growth")
SERIES = {"torch.compile": "#9aa0a6", "gnnx": "#1f6fb2", "gnnx, bf16": "#8cc2ea"}


def plot(found, path):
    import matplotlib as mpl
    from matplotlib.figure import Figure

    mpl.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "gnnx"})
    figure = Figure((7.5, 1 + 0.36 * len(found)), layout="constrained")
    axes = figure.subplots()
    shown = [series for series in SERIES if any(series in row for row in found.values())]
    for offset, series in enumerate(shown):
        rows = {i: row[series] for i, row in enumerate(found.values()) if series in row}
        places = [i + 0.27 * (offset - (len(shown) - 1) / 2) for i in rows]
        label = f"PyG, {series}" if series == "torch.compile" else series
        axes.barh(places, list(rows.values()), 0.27, color=SERIES[series], label=label)
    goals = [row["goal"] for row in found.values()]
    axes.plot(goals, range(len(found)), "|", color="black", markersize=20, label="goal in fp32")
    axes.set_yticks(range(len(found)), found)
    axes.set(xlabel="Times faster than eager PyG", ylim=(len(found) - 0.5, -0.5))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=4, frameon=False, markerscale=0.6)
    figure.savefig(path, metadata={"Date": None})


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=PARTS, metavar="PART")
    parser.add_argument("--compile", action="store_true", help="add PyG under torch.compile")
    parser.add_argument("--data", action="append", help="a graph dataset, in place of the usual")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu", help="for CPAN")
    parser.add_argument("--epochs", type=int, default=300, help="of each trial in `tune`")
    parser.add_argument("--plot", help="draw the speed-ups into this file")
    asked, found = parser.parse_args(), {}
    if unknown := set(asked.parts) - set(PARTS):
        parser.error(f"unknown part {unknown.pop()!r}: choose from {', '.join(PARTS)}")
    os.environ["PYTHONWARNINGS"] = "ignore"

    if "cpan" in asked.parts:
        found |= cpan_speed.datasets(asked.data or cpan_speed.GOALS, asked.compile, asked.device)
    if "aggregators" in asked.parts:
        names = asked.data or ("MUTAG", "PROTEINS", "NCI1", *cpan_speed.REDDIT)
        cpan_speed.variants(names, asked.device)
    if "agnn" in asked.parts:
        import agnn_speed

        found |= agnn_speed.aggregators(compiled=asked.compile)
    if "tune" in asked.parts:
        found |= tune_speed.search(asked.epochs)
    if "waits" in asked.parts:
        waits.commands()
    if "growth" in asked.parts:
        import agnn_speed

        waits.growth()
        agnn_speed.growth()
    if asked.plot:
        plot(found, asked.plot)


if __name__ == "__main__":
    main()
