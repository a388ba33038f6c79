"""The `gnnx` command. Commands import what they need when they run, so that --help is quick."""

import atexit
import gc
import warnings

import typer

from gnnx.cli import cluster, data, evaluate, plugins, predict, report, solve, train, tune

app = typer.Typer(
    help="Which neighbourhood aggregator should this graph neural network use?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("train")(train.train)
app.command("tune")(tune.tune)
app.command("eval")(evaluate.evaluate)
app.command("solve")(solve.solve)
app.command("predict")(predict.predict)
app.command("report")(report.report)
app.add_typer(cluster.app, name="cluster")
app.add_typer(data.app, name="data")
app.add_typer(plugins.app, name="plugins")


def main() -> None:
    # Full collections would spend a second going through what torch imports, at start and at exit.
    gc.set_threshold(*gc.get_threshold()[:2], 100)
    atexit.register(gc.freeze)
    # A plugin may import PyG, which warns of its own use of this.
    warnings.filterwarnings("ignore", r"`torch\.jit\.script` is")
    app(prog_name="gnnx")
