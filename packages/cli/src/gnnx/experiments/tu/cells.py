"""From a study's trials and baselines to the figures of its column."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from statistics import fmean
from typing import Any

import polars as pl

from gnnx.core.cpan.job import GraphJob
from gnnx.experiments import selection
from gnnx.experiments.reports import quoted
from gnnx.experiments.tables import read_parquet, write_parquet
from gnnx.experiments.tu import significance
from gnnx.experiments.tu.classical import WL, Baselines
from gnnx.experiments.tu.rows import DEGREES, GIN, Row
from gnnx.experiments.tu.study import Study

Json = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Cell:
    """A row on a column under a protocol. row: None for a baseline that is no network."""

    dataset: str
    protocol: str
    name: str
    row: Row | None
    epochs: pl.DataFrame
    parameters: int | None = None

    @property
    def key(self) -> Json:
        return {"protocol": self.protocol, "dataset": self.dataset, "name": self.name}

    @cached_property
    def chosen(self) -> pl.DataFrame:
        return selection.choose(self.epochs, self.protocol)

    def figures(self) -> Json:
        row, scores = self.row, self.chosen["test_score"].to_numpy()
        quote = self._quote()
        return {
            **self.key,
            "model": row.model if row else self.name,
            "attention": row.attention if row else None,
            "features": row.features if row else None,
            "baseline": row in (None, GIN),
            "accuracy": scores.mean(),
            "std": scores.std(),
            "folds": len(scores),
            "optimism": self._peeked() - scores.mean() if self.protocol == "nested" else None,
            "train_accuracy": self.epochs["fit_score"].mean(),
            "parameters": self.parameters,
            "quoted_accuracy": quote.accuracy if quote else None,
            "quoted_std": quote.std if quote else None,
        }

    def curves(self) -> pl.DataFrame:
        measured = pl.col("train_loss", "train_score", "validation_loss", "validation_score")
        means = self.epochs.group_by("epoch").agg(measured.mean()).sort("epoch")
        return self.keyed(means)

    def keyed(self, table: pl.DataFrame) -> pl.DataFrame:
        return table.select(*(pl.lit(v).alias(k) for k, v in self.key.items()), pl.all())

    def _peeked(self) -> float:
        """The accuracy if the test folds had chosen."""
        return fmean(selection.choose(selection.as_under_paper(self.epochs), "paper")["test_score"])

    def _quote(self) -> quoted.Quoted | None:
        if self.protocol != "paper":
            return None
        if self.row in (None, GIN):
            return quoted.others(self.dataset).get("WL" if self.name == WL else self.name)
        assert self.row
        if self.row == DEGREES:
            return quoted.original_with_degrees(self.dataset)
        return quoted.cpan(self.dataset, self.row.aggregator, self.row.attention or "")


def network_cells(study: Study) -> tuple[list[Cell], dict[str, str]]:
    """The cells that have all their folds, and the causes of what failed."""
    column, cells, failed = study.column, [], {}
    for candidate, works in zip(study.candidates, study.tuning, strict=False):
        if error := study.error_of(works):
            tried = ", ".join(f"{key}={value}" for key, value in candidate.items())
            failed[f"Tuning with {tried} on {column.name}"] = error
    for protocol, row in study.cells:
        works = study.works_of(protocol, row)
        if error := study.error_of(works):
            failed[f"{row.name} on {column.name} ({protocol})"] = error
            continue
        parameters = _parameters(column.job(works[0].settings))
        cells.append(Cell(column.name, protocol, row.name, row, study.rows_of(works), parameters))
    return cells, failed


def _parameters(job: GraphJob) -> int:
    return sum(weights.numel() for weights in job.blueprint(job.folds[0]).build().parameters())


def classical_cells(study: Study) -> Iterator[Cell]:
    """Computed once, and then read from the study's folder."""
    column = study.column
    baselines = Baselines(column.reference.graphs, column.reference.run.features)
    for protocol in study.protocols:
        for name in baselines.names:
            path = study.folder / "baselines" / f"{protocol}-{name.split()[0].lower()}.parquet"
            if not path.exists():
                job = column.job_of(GIN, protocol)
                write_parquet(selection.frame(baselines.rows(name, job)), path)
            yield Cell(column.name, protocol, name, None, read_parquet(path))


def comparisons(study: Study, cells: Sequence[Cell]) -> Iterator[Json]:
    """Every two networks that share an attention. One that takes none goes with the first."""
    column = study.column
    first = next((row.attention for row in column.rows if row.attention), None)
    # A validation part is learnt from too, so it counts with the training graphs, as under `paper`.
    folds = column.job_of(GIN, "paper").folds
    overlap = fmean(len(fold.split.test) / len(fold.split.train) for fold in folds)
    for protocol in study.protocols:
        networks = [
            (cell.name, cell.row.attention or first, cell.chosen["test_score"].to_numpy())
            for cell in cells
            if cell.protocol == protocol and cell.row and not cell.row.features
        ]
        pairs = [
            (name, against, scores - others)
            for (against, kin, others), (name, attention, scores) in combinations(networks, 2)
            if attention == kin
        ]
        corrected = [significance.paired_p(gains, overlap) for _, _, gains in pairs]
        for (name, against, gains), p, adjusted in zip(
            pairs, corrected, significance.holm(corrected), strict=True
        ):
            yield {
                "protocol": protocol,
                "dataset": column.name,
                "name": name,
                "against": against,
                "difference": gains.mean(),
                "p_paired": significance.paired_p(gains),
                "p_nadeau_bengio": p,
                "p_holm": adjusted,
            }


def candidates(study: Study) -> Iterator[Json]:
    """How each candidate of the hyperparameters did, and how many folds took it."""
    taken = {protocol: study.choices(protocol) for protocol in study.protocols}
    for number, works in enumerate(study.tuning):
        score = None
        if not study.error_of(works):
            score = selection.choose(study.rows_of(works), "nested")["validation_score"].mean()
        yield {
            "dataset": study.column.name,
            **study.candidates[number],
            "validation_accuracy": score,
            **{f"folds_{protocol}": each.count(number) for protocol, each in taken.items()},
        }
