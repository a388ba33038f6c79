"""Tables as Markdown and LaTeX, in which users' text stays text."""

import re
from collections.abc import Sequence

from gnnx.experiments.reports.sections import Section, Table

_LATEX = str.maketrans(
    {
        **{character: f"\\{character}" for character in "&%$#_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        # After a row's end these two would be read as its options.
        "[": "{[}",
        "*": "{*}",
        "]": "{]}",
        "±": r"$\pm$",
        "×": r"$\times$",
        "–": "--",
        "“": "``",
        "”": "''",
    }
)


def markdown_page(sections: Sequence[Section]) -> str:
    blocks = []
    for section in sections:
        blocks.append(f"## {_markdown(section.title)}\n")
        blocks += [f"> {_markdown(warning)}\n" for warning in section.warnings]
        blocks += map(markdown_table, section.tables)
        if section.command:
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", section.command))])
            blocks.append(f"To reproduce it:\n\n{fence}sh\n{section.command}\n{fence}\n")
            blocks += [f"{_markdown(note)}\n" for note in section.command_notes]
    return "\n".join(blocks)


def markdown_table(table: Table) -> str:
    header, *rows = (map(_markdown, row) for row in [table.columns, *table.rows])
    rule = ["---" if i < table.labels else "---:" for i in range(len(table.columns))]
    lines = [f"| {' | '.join(cells)} |" for cells in (header, rule, *rows)]
    return "\n".join(
        [f"**{_markdown(table.title)}**", "", *lines, "", _markdown(table.caption), ""]
    )


def latex_table(table: Table) -> str:
    header, *rows = (" & ".join(map(_latex, row)) + r" \\" for row in [table.columns, *table.rows])
    alignment = ("l" * table.labels).ljust(len(table.columns), "r")
    title = table.title if table.title.endswith("?") else f"{table.title}."
    lines = [
        r"% Needs \usepackage{booktabs}.",
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{_latex(title)} {_latex(table.caption)}}}",
        rf"\begin{{tabular}}{{{alignment}}}",
        *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~#$]", r"\\\g<0>", _one_line(text))


def _latex(text: str) -> str:
    return _one_line(text).translate(_LATEX)


def _one_line(text: str) -> str:
    return "".join(c if c.isprintable() else " " for c in text).strip()
