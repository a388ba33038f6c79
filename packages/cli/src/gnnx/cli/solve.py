"""`gnnx solve`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Annotated

import typer

from gnnx.cli.conventions import FAILED, Json, working
from gnnx.core.errors import InputError, unknown

if TYPE_CHECKING:
    from gnnx.argumentation import Framework
    from gnnx.argumentation.files import Format
    from gnnx.solver import Result

MODE, TIMEOUT = "auto", 60
FORMATS: dict[str, "Format"] = {"apx": "apx", "tgf": "tgf", "i23": "af"}
OTHER_SPELLINGS = {"af": "i23", "iccma23": "i23"}
# Search stops this early, so that starting Python and printing fit into the time limit too.
SPARE_SHARE, MOST_SPARE, SECONDS_PER_ROW = 0.05, 0.5, 5e-7


def solve(
    task: Annotated[
        str | None,
        typer.Option(
            "-p",
            "--task",
            metavar="TASK",
            help="DC, DS, SE, EE or CE, a hyphen, and GR, CO, PR or ST. [default: DS-PR]",
        ),
    ] = None,
    file: Annotated[
        Path | None,
        typer.Option("-f", "--file", metavar="FILE", help="apx, tgf or 'p af'; may be gzipped."),
    ] = None,
    argument: Annotated[
        str | None,
        typer.Option("-a", "--argument", metavar="ARG", help="For DC and DS. [default: all]"),
    ] = None,
    mode: Annotated[
        str,
        typer.Option(
            "--mode",
            metavar="MODE",
            help="auto proves what it can in time and predicts the rest; exact gives proofs only; "
            "neural (the network) and grounded predict without search.",
        ),
    ] = MODE,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", help="The time limit; inf for none.")
    ] = TIMEOUT,
    explain: Annotated[
        str | None, typer.Option(metavar="ARG", help="Say why it is accepted or rejected.")
    ] = None,
    draw: Annotated[
        Path | None, typer.Option(metavar="FILE.svg", help="Picture the framework and its labels.")
    ] = None,
    witness: Annotated[
        bool, typer.Option("--witness/--no-witness", help="Back an answer to -a by an extension.")
    ] = True,
    file_format: Annotated[
        str | None,
        typer.Option(
            "-fo", metavar="FORMAT", help="apx, tgf or i23. Selects ICCMA's output before 2023."
        ),
    ] = None,
    model: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Predict with your own network=solver model."),
    ] = None,
    problems: Annotated[bool, typer.Option("--problems", help="List the tasks.")] = False,
    formats: Annotated[bool, typer.Option("--formats", help="List the formats.")] = False,
    as_json: Json = False,
) -> None:
    """Solve an argumentation framework.

    Each answer is marked proven or predicted.

    Example: gnnx solve -p DS-PR -f debate.apx
    """
    started = monotonic()
    from gnnx import solver
    from gnnx.cli import solve_iccma, solve_json, solve_report
    from gnnx.solver.solving import checked

    requested = task or file or argument or explain or draw or file_format or model
    if problems or formats or not (requested or (mode, timeout) != (MODE, TIMEOUT)):
        listed = solver.TASKS if problems else FORMATS if formats else None
        print(solve_iccma.introduction(listed, as_json))
        return
    with working(), _as_input_errors():
        if file is None:
            raise InputError("Name the framework's file with -f.")
        if explain is not None and argument not in (None, explain):
            raise InputError("-a and --explain name different arguments. Give one of them.")
        argument, explaining = argument if explain is None else explain, explain is not None
        task, mode = checked(task or "DS-PR", mode, timeout, argument is not None, explaining)
        if draw and (draw.suffix.lower() != ".svg" or task.startswith(("EE", "CE"))):
            raise InputError("--draw takes a name that ends in .svg, and a DC, DS or SE task.")
        framework = _read(file, file_format)
        if draw:
            from gnnx.solver.drawing import check_drawable

            check_drawable(framework)
        spare = min(SPARE_SHARE * timeout, MOST_SPARE) + SECONDS_PER_ROW * framework.size
        end = started + timeout - spare
        witness &= as_json or not (file_format or explaining)
        result = solver.solve(
            framework,
            task,
            argument,
            mode=mode,
            timeout=max(end - monotonic(), 0),
            witness=witness,
            explain=explaining,
            model=model,
        )
        if draw:
            _draw(draw, framework, task, mode, model, result, max(end - monotonic(), 0))
    sys.set_int_max_str_digits(0)  # A count of extensions can be that long.
    if as_json:
        sys.stdout.writelines(solve_json.pieces(result, task, mode))
    elif isinstance(result, solver.Acceptance):
        sys.stdout.writelines(solve_report.table(result, task, sys.stdout.isatty()))
    elif isinstance(result, solver.Decision) and explaining:
        print(*solve_report.explanation(result, task), sep="\n")
    elif not solve_iccma.write(result, task, mode, bool(file_format), witness):
        raise typer.Exit(FAILED)


@contextmanager
def _as_input_errors() -> Iterator[None]:
    from gnnx.argumentation import FrameworkError

    try:
        yield
    except FrameworkError as error:
        raise InputError(str(error)) from None


def _read(file: Path, given: str | None) -> "Framework":
    from gnnx.argumentation import FrameworkError, read_framework
    from gnnx.argumentation.files import format_of

    if given is not None:
        name = given.strip().lower().removeprefix(".")
        name = OTHER_SPELLINGS.get(name, name)
        if name not in FORMATS:
            raise unknown("format", given, FORMATS)
        return read_framework(file, FORMATS[name])
    try:
        # Since 2023 a harness names no format, and its files may have any name.
        return read_framework(file, format_of(file) or "af")
    except FrameworkError as error:
        if format_of(file) or not file.is_file():
            raise
        raise InputError(f"{error} For apx or tgf, name the file so or give -fo.") from None


def _draw(
    path: Path,
    framework: "Framework",
    task: str,
    mode: str,
    model: Path | None,
    result: "Result",
    seconds: float,
) -> None:
    """Picture the set that backs the answer or, where there is none, every argument's answer."""
    from gnnx import solver
    from gnnx.cli.solve_report import caption
    from gnnx.core.files import atomically
    from gnnx.solver.drawing import draw

    title, members = caption(result, task)
    ringed = result.argument if isinstance(result, solver.Decision) else None
    if members is None and ringed is not None:
        result = solver.solve(framework, task, mode=mode, timeout=seconds, model=model)
    shown = result if isinstance(result, solver.Acceptance) else members or ()
    with atomically(path) as partial:
        partial.write_text(draw(framework, shown, title, ringed), encoding="utf-8")
