"""Figures quoted from Table 1 of the CPAN paper. None of them is measured here."""

from typing import NamedTuple

SOURCE = (
    "Table 1 of “Improving Attention Mechanism in Graph Neural Networks via Cardinality "
    "Preservation”"
)
CPAN_BUDGET = "10 repeats × 10 folds, with tuned hyperparameters"

_SETS = ("mutag", "proteins", "enzymes", "nci1", "reddit-binary", "reddit-multi-5k")
_CPAN = """
gat      original   81.79±7.09 75.61±3.66 53.88±6.29 80.42±2.13 50.00±0.00 20.00±0.00
gat      additive   89.23±6.47 76.15±3.80 55.97±6.89 81.86±1.94 93.07±1.82 56.55±2.38
gat      scaled     88.57±6.13 76.31±4.05 55.45±6.28 81.62±1.82 92.36±2.27 54.75±3.89
gat      f-additive 88.34±6.19 76.34±3.79 55.47±6.58 81.97±1.87 93.05±1.87 56.64±2.17
gat      f-scaled   88.69±6.84 76.09±3.74 55.20±7.32 82.10±1.81 92.57±2.06 56.83±2.33
bilinear original   81.48±8.52 75.88±3.46 47.55±8.91 79.73±2.49 50.00±0.00 20.00±0.00
bilinear additive   88.66±6.57 76.03±3.85 56.25±6.24 82.06±2.10 93.01±1.80 56.67±2.14
bilinear scaled     87.78±7.26 75.91±4.22 50.02±6.24 80.94±2.31 90.46±3.01 55.21±3.92
bilinear f-additive 88.40±6.95 76.11±4.21 55.92±6.97 81.72±1.88 91.55±2.00 56.73±2.46
bilinear f-scaled   88.62±6.47 75.98±3.85 49.93±6.60 80.71±1.83 90.51±3.09 55.12±2.89
"""
_OTHERS = """
WL      90.40±5.70 75.00±3.10 52.22±1.26 86.00±1.80 81.00±3.10 52.50±2.10
PSCN    92.63±4.21 75.89±2.76 -          78.59±1.89 86.30±1.58 49.10±0.70
DGCNN   85.83±1.66 75.54±0.94 51.00±7.29 74.44±0.47 76.02±1.73 48.70±4.54
GIN     89.40±5.60 76.20±2.80 -          82.70±1.70 92.40±2.50 57.50±1.50
CapsGNN 86.67±6.88 76.28±3.63 54.67±5.67 78.35±1.55 -          52.88±1.48
"""
_DEGREES = "original - - - - 76.51±11.27 43.71±9.05"


class Quoted(NamedTuple):
    accuracy: float
    std: float


def cpan(dataset: str, aggregator: str, attention: str) -> Quoted | None:
    return _column(_CPAN, dataset).get(f"{attention} {aggregator}")


def original_with_degrees(dataset: str) -> Quoted | None:
    """From the paper's text, which does not name the attention."""
    return _column(_DEGREES, dataset).get("original")


def others(dataset: str) -> dict[str, Quoted]:
    """The models that the paper itself quotes from earlier ones."""
    return _column(_OTHERS, dataset)


def _column(table: str, dataset: str) -> dict[str, Quoted]:
    name = dataset.lower().removesuffix("_full")
    if name not in _SETS:
        return {}
    rows = (line.split() for line in table.strip().splitlines())
    cells = {" ".join(row[: -len(_SETS)]): row[_SETS.index(name) - len(_SETS)] for row in rows}
    return {
        model: Quoted(*(round(float(number) / 100, 4) for number in cell.split("±")))
        for model, cell in cells.items()
        if cell != "-"
    }
