"""Names from users' files stay text, wherever they are shown."""

import csv
import os
import shutil
import subprocess
import sys
from pathlib import Path
from unicodedata import normalize

import polars as pl
import pytest

from gnnx.datasets import load_dataset
from gnnx.experiments import predict, report
from gnnx.experiments.reports import markup
from gnnx.experiments.reports.sections import Table
from gnnx.experiments.tables import write_table

pytestmark = pytest.mark.usefixtures("stored")

ACTIVE = "\x1b]0;\x07\x9b2J\u202e[red]x:cat:"


def latex(*names):
    return markup.latex_table(Table("t", "T", pl.DataFrame(), {"Name": names}, {}))


@pytest.mark.parametrize(
    "command",
    [
        "data info debates",
        "data label data/debates --timeout 0",
        "predict train-graphs paths",
        "predict train-frameworks debates",
        "solve -f named.apx -p DS-GR",
        "data info undeclared.apx",
    ],
)
def test_the_terminal_gets_no_control_character_and_reads_no_markup(gnnx, edit, command):
    Path(f"data/debates/{ACTIVE}").mkdir()
    Path(f"data/debates/{ACTIVE}/f.af").write_text("p af 3\n1 2\n2 1\n2 3\n")
    Path("named.apx").write_text(f'arg("{ACTIVE}").', encoding="utf-8")
    Path("undeclared.apx").write_text(f'att(a,"{ACTIVE}"). arg(a).', encoding="utf-8")
    edit("train-graphs/*/model.json", lambda card: card.update(classes=[ACTIVE, "7"]))
    shown = gnnx(command).output
    assert "[red]x:cat:" in shown
    assert shown.replace("\n", "").isprintable()


@pytest.mark.parametrize("text", ["=1+1", "+a", "-a", "@a", "\t=a", "\n=a", " =a"])
def test_no_cell_or_header_of_a_csv_is_a_formula(text):
    write_table(pl.DataFrame({text: [text], "n": [-1]}), Path("t"))
    with Path("t.csv").open(newline="") as file:
        assert list(csv.reader(file)) == [[f"'{text}", "n"], [f"'{text}", "-1"]]
    assert pl.read_parquet("t.parquet")[text][0] == text


def test_latex_keeps_what_pdflatex_can_set_and_guards_the_rest():
    text = latex(normalize("NFD", "Größe"), "a---b", "α")
    assert "\nGröße \\\\\na-{}-{}-b \\\\\n" in text
    assert r"\ifdefined\Umathcode α\else{[}U+03B1{]}\fi{}" in text


def test_a_long_latex_table_keeps_every_row_on_some_page():
    pages = latex(*(f"row{i}" for i in range(100))).split(r"\clearpage")
    assert [page.count("\nrow") for page in pages] == [36, 36, 28]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex, with booktabs")
def test_latex_compiles_whatever_the_names(edit):
    name = r"[x]*a_b & 50% #1 {c ~^^5c $ \input{absent} <|> Łódź ąþ α 分子 😀"
    edit("train-graphs/run.json", lambda manifest: manifest["identity"].update(dataset=name))
    tables = report("train-graphs", "train-frameworks", "eval-tu", out="r").tables
    body = [path.read_text("utf-8") for path in tables if path.suffix == ".tex"]
    body.append(latex(*map(chr, range(1, 0x600))))
    start = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    Path("m.tex").write_text("\n".join([start, *body, r"\end{document}"]), encoding="utf-8")
    done = subprocess.run(["pdflatex", "-interaction=nonstopmode", "m"], capture_output=True)
    if b"booktabs.sty' not found" in done.stdout:
        pytest.skip("needs booktabs")
    assert done.returncode == 0, done.stdout
    assert b"Overfull" not in done.stdout
    assert b"too large" not in done.stdout


@pytest.mark.parametrize(("typed", "saved"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_accents_match_however_they_were_saved(typed, saved):
    (folder := Path("data", normalize(saved, "Mes débats"))).mkdir()
    (folder / normalize(saved, "é.apx")).write_text(normalize(saved, "arg(a). arg(é)."), "utf-8")
    labels = normalize(typed, '{"DS-PR": ["é"]}')
    (folder / normalize(typed, "é.labels.json")).write_text(labels, "utf-8")
    dataset = load_dataset(normalize(typed, "mes débats"), solve=False)
    assert dataset.data.accepted["DS-PR"].tolist() == [0, 1]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_name_that_is_not_utf8_is_spelled_out():
    name = os.fsdecode(b"caf\xe9")
    Path("latin", name).mkdir(parents=True)
    Path("latin", name, f"{name}.af").write_text("p af 1\n")
    assert predict("train-frameworks", "latin").table["framework"][0] == r"caf\xe9/caf\xe9"
    for path in Path("data/paths").iterdir():
        path.rename(path.with_name(path.name.replace("paths", name)))
    assert load_dataset("data/paths").name == r"caf\xe9"
