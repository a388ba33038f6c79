"""Tables as Markdown and LaTeX, in which users' text stays text."""

import re
from collections.abc import Sequence
from unicodedata import normalize

from gnnx.experiments.reports.sections import Section, Table

ROWS_ON_A_PAGE = 36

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
        '"': r"\texttt{\char34}",
        "`": r"\textasciigrave{}",
        "±": r"$\pm$",
        "×": r"$\times$",
        "–": "--",
        "“": "``",
        "”": "''",
    }
)
# What pdfLaTeX sets without a package: ASCII and the Latin letters, less those listed first.
_BEYOND_PDFLATEX = re.compile("[«»ÐÞðþĄąĐđĘęĦħĮįĸĿŀŉŊŋŦŧŲų]|[^\0-ž]")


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
    caption = rf"\caption{{{_latex(title)} {_latex(table.caption)}}}"
    # What does not fit on a float's page is lost, so a long table is split and a wide one shrunk.
    floats = [
        [
            r"\begin{table}",
            r"\centering",
            *[r"\addtocounter{table}{-1}"] * bool(start),
            rf"{caption}\smallskip",
            rf"\sbox0{{\begin{{tabular}}{{{alignment}}}",
            *(r"\toprule", header, r"\midrule", *rows[start : start + ROWS_ON_A_PAGE]),
            r"\bottomrule",
            r"\end{tabular}}",
            r"\providecommand\resizebox[3]{#3}",
            r"\ifdim\wd0>\linewidth\resizebox{\linewidth}{!}{\usebox0}\else\usebox0\fi",
            r"\end{table}",
        ]
        for start in range(0, len(rows) or 1, ROWS_ON_A_PAGE)
    ]
    needs = r"% Needs \usepackage{booktabs}. With \usepackage{graphicx}, a wide table is shrunk."
    return "\n".join([needs, "\n\\clearpage\n".join(map("\n".join, floats)), ""])


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~#$]", r"\\\g<0>", _one_line(text))


def _latex(text: str) -> str:
    def for_any_engine(found: re.Match[str]) -> str:
        """XeLaTeX and LuaLaTeX get the character. pdfLaTeX would stop at it, and gets its code."""
        return rf"\ifdefined\Umathcode {found[0]}\else{{[}}U+{ord(found[0]):04X}{{]}}\fi{{}}"

    unjoined = re.sub(r"([-'])(?=\1)", "\\1\0", normalize("NFC", _one_line(text)))
    return _BEYOND_PDFLATEX.sub(for_any_engine, unjoined.translate(_LATEX).replace("\0", "{}"))


def _one_line(text: str) -> str:
    return "".join(c if c.isprintable() else " " for c in text).strip()
