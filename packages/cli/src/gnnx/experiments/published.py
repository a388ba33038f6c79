"""Figures quoted from Table 1 of Craandijk and Bex (SAFA 2024), on the authors' own sets."""

TASK = "DS-PR"
SETS = ("pbbg-test", "pbbg-scale", "kwt", "iccma17")
MCC = {
    "sum": (0.99, 0.81, 0.57, 0.25),
    "mean": (0.98, 0.94, 0.61, 0.23),
    "max": (0.95, 0.92, 0.72, 0.58),
    "attention": (0.99, 0.93, 0.88, 0.58),
    "conv": (0.98, 0.96, 0.62, 0.30),
}


def quoted_mcc(aggregator: str, papers_set: str | None, task: str) -> float | None:
    if task == TASK and aggregator in MCC and papers_set in SETS:
        return MCC[aggregator][SETS.index(papers_set)]
    return None
