"""How figures are written in the terminal."""

METRICS = {"accuracy": "accuracy", "mcc": "MCC"}


def score(metric: str, value: float | None, spread: float | None = None) -> str:
    """Accuracies are shown in per cent, and MCC as it is."""
    if value is None:
        return "–"
    if metric == "accuracy":
        return f"{value:.1%}" + ("" if spread is None else f" ± {100 * spread:4.1f}")
    return f"{value:.3f}" + ("" if spread is None else f" ± {spread:.3f}")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
