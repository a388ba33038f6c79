"""Checking a whole search against its data, before anything is started or written."""

from dataclasses import dataclass, replace
from typing import Any

from gnnx.core.data import Dataset
from gnnx.core.errors import InputError
from gnnx.core.jobs import Job, plan
from gnnx.experiments.inputs import config_of, identity_of, with_data
from gnnx.experiments.placement import Placement, place
from gnnx.experiments.plugin_options import Named
from gnnx.experiments.schedule import Slot, studies_of
from gnnx.experiments.settings import Settings, flat
from gnnx.experiments.space import VARIANT, Space, Values, read_space


@dataclass(frozen=True, eq=False)
class Prepared:
    """A search that can run.

    job: Its first trial's. All trials have the same folds, metric and protocol.
    epochs: For each slot's number, its epochs over all its folds.
    """

    space: Space
    dataset: Dataset
    job: Job
    studies: list[list[Slot]]
    epochs: dict[int, int]
    placement: Placement
    plugins: set[Named]

    def job_of(self, values: Values) -> Job:
        return plan(self.space.settings(values), self.dataset)

    def described(self) -> dict[str, Any]:
        """The space by dotted key, with the defaults filled in and each range as it is written."""
        ranges = {key: {r.kind: list(r.values)} for key, r in self.space.ranges.items()}
        search = self.space.search.model_dump(include={"algorithm", "scheduler", "parallel"})
        return flat(config_of(self.job)) | ranges | flat({"search": search})

    def identity(self) -> dict[str, Any]:
        """The number of samples is no part of it: more of them extend a search."""
        return identity_of(self.described(), self.dataset, self.plugins)


def prepare(settings: Settings, address: str | None = None) -> Prepared:
    with settings.located():
        space = read_space(settings.values)
        fixed, dataset = with_data(space.fixed)
        space = replace(space, fixed=fixed)
        plugins: set[Named] = set()
        for values in space.probes():
            job = plan(space.settings(values), dataset)
            plugins |= {(kind, getattr(job.run, kind)) for kind in VARIANT}
        search = space.search
        if search.adaptive and job.run.protocol == "paper":
            raise InputError(
                "protocol=paper chooses by the mean over all folds, while Optuna and ASHA run "
                "apart for each fold. Use protocol=nested, or grid and random search."
            )

        studies = studies_of(space, job.run.seed, len(job.folds))
        slots = [slot for study in studies for slot in study]
        distinct = {repr(slot.values): slot.values for slot in slots}
        length = {key: plan(space.settings(v), dataset).epochs for key, v in distinct.items()}
        placement = place(
            sum(min(search.parallel, len(study)) for study in studies),
            len(slots[0].folds),
            device=job.run.device,
            threads=job.run.threads,
            cpus=search.cpus,
            gpus=search.gpus,
            gpus_per_trial=search.gpus_per_trial,
            address=address,
        )
        epochs = {slot.number: length[repr(slot.values)] * len(slot.folds) for slot in slots}
        first = plan(space.settings(slots[0].values), dataset)
        return Prepared(space, dataset, first, studies, epochs, placement, plugins)
