"""`gnnx predict`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gnnx.cli.conventions import Json, show, working
from gnnx.cli.figures import counted, score

if TYPE_CHECKING:
    from rich.console import Console

    from gnnx.experiments.prediction import FrameworkPrediction, GraphPrediction

ROWS_SHOWN = 40
CLASSES_SHOWN = 6


def predict(
    model: Annotated[
        Path, typer.Argument(metavar="MODEL", help="The folder of a training, or of one model.")
    ],
    data: Annotated[
        str,
        typer.Argument(
            metavar="INPUT",
            help="A TU folder or zip, with or without graph labels, or a dataset's name. "
            "For an argumentation model, a file or folder of frameworks.",
        ),
    ],
    embeddings: Annotated[
        bool, typer.Option("--embeddings", help="Also write each graph's embedding.")
    ] = False,
    attention: Annotated[
        bool, typer.Option("--attention", help="Also write each edge's attention weights.")
    ] = False,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="A new folder for the tables, as CSV and Parquet. "
            "[default: none; under runs/ with --embeddings or --attention]",
        ),
    ] = None,
    plugins: Annotated[
        list[str] | None,
        typer.Option("--plugin", metavar="FILE.py:CLASS", help="Let the model use this code."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Classify new graphs with the models of a training.

    Example: gnnx predict runs/mutag new-molecules/
    """
    with working():
        from gnnx import experiments
        from gnnx.core.supplied import allow_plugin
        from gnnx.experiments.folders import new_folder

        for plugin in plugins or ():
            allow_plugin(plugin)
        if out is None and (embeddings or attention):
            out = new_folder("predict")
        result = experiments.predict(
            model, data, embeddings=embeddings, attention=attention, out=out
        )
    show(as_json, result.to_json() if as_json else None, lambda console: _render(console, result))


def _render(console: "Console", result: "GraphPrediction | FrameworkPrediction") -> None:
    from rich import box
    from rich.table import Table

    from gnnx.experiments.prediction import GraphPrediction

    columns, lines = _graphs(result) if isinstance(result, GraphPrediction) else _arguments(result)
    table = Table(box=box.HORIZONTALS)
    for header in columns:
        table.add_column(header, justify="right", overflow="fold")
    for cells in zip(*columns.values(), strict=True):
        table.add_row(*cells)
    console.print(table)
    if len(result.table) > ROWS_SHOWN:
        where = "" if result.out else " --out DIR or --json gives all."
        lines.insert(0, f"Shown:     the first {ROWS_SHOWN} of {len(result.table):,}.{where}")
    lines += [f"Note:      {note}" for note in result.notes]
    if result.out:
        lines.append(f"Results:   {result.out} ({', '.join(result.tables())})")
    for line in lines:
        console.print(line, soft_wrap=True)


def _graphs(result: "GraphPrediction") -> tuple[dict[str, list[str]], list[str]]:
    head, models = result.table.head(ROWS_SHOWN), len(result.models)
    columns = {"Graph": list(map(str, head["graph"])), "Class": list(map(str, head["label"]))}
    if "true_label" in head:
        columns["Given"] = list(map(str, head["true_label"]))
    shares = {f"P({label})": f"p_{label}" for label in result.classes}
    for header, key in (shares if len(shares) <= CLASSES_SHOWN else {"P": "probability"}).items():
        columns[header] = [f"{value:.3f}" for value in head[key]]
    if models > 1:
        columns["Models agreeing"] = [
            f"{share * models:.0f}/{models}" for share in head["agreement"]
        ]
    if result.unseen_labels:
        columns["Unseen labels"] = [str(nodes or "") for nodes in head["unseen_nodes"]]
    counts = result.table["label"].value_counts().sort("label").rows()
    tally = ", ".join(f"{count:,} as {label}" for label, count in counts)
    lines = [f"Predicted: {tally}, by {counted(models, 'model')}"]
    if result.score:
        accuracy, baseline = (score("accuracy", value) for value in result.score)
        lines.append(f"Accuracy:  {accuracy} on the given classes (the commonest has {baseline})")
    return columns, lines


def _arguments(result: "FrameworkPrediction") -> tuple[dict[str, list[str]], list[str]]:
    table, head = result.table, result.table.head(ROWS_SHOWN)
    columns = {
        "Framework": [repr(name)[1:-1] for name in head["framework"]],
        "Argument": [repr(name)[1:-1] for name in head["argument"]],
        f"Predicted {result.task}": [
            "accepted" if accepted else "rejected" for accepted in head["predicted_accepted"]
        ],
        "P(accepted)": [f"{value:.3f}" for value in head["probability"]],
    }
    tally = f"{table['predicted_accepted'].sum():,} of {counted(len(table), 'argument')} accepted"
    return columns, [f"Predicted: {tally}, by {counted(len(result.models), 'model')}"]
