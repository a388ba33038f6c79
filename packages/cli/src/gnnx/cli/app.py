"""The `gnnx` command. Commands import what they need when they run, so that --help is quick."""

import typer

from gnnx.cli import data, evaluate, plugins, predict, train, tune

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
app.command("predict")(predict.predict)
app.add_typer(data.app, name="data")
app.add_typer(plugins.app, name="plugins")


def main() -> None:
    app(prog_name="gnnx")
