"""Which trials a search runs, and in what order.

Grid and random trials are known beforehand and train on every fold. Optuna and ASHA steer by
scores, and one fold's validation graphs are another's test graphs. So they run as separate
studies, one for each variant and fold. A trial reads only those at least `search.parallel` places
before it in its study, and waits for them, so the result does not depend on timing.
"""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from gnnx.experiments.records import Record
from gnnx.experiments.space import VARIANT, Space, Values


@dataclass(frozen=True)
class Slot:
    """A trial to come. Optuna may yet replace the drawn ones among its values."""

    number: int
    values: Values
    folds: tuple[int, ...]


def studies_of(space: Space, seed: int, folds: int) -> list[list[Slot]]:
    """Slots that depend on those before them. More samples add slots and renumber none."""
    if space.search.adaptive:
        space.check_size(folds)
    fold_groups = [(i,) for i in range(folds)] if space.search.adaptive else [tuple(range(folds))]
    studies: dict[object, list[Slot]] = {}
    number, seen = 0, set()
    for sample in space.samples(seed):
        for point in space.grid():
            if (essence := space.essence(point | sample)) in seen:
                continue
            seen.add(essence)
            for group in fold_groups:
                variant = tuple(str(point.get(key)) for key in VARIANT)
                study = (variant, group) if space.search.adaptive else number
                studies.setdefault(study, []).append(Slot(number, point | sample, group))
                number += 1
    return list(studies.values())


def ready(
    studies: Sequence[Sequence[Slot]], records: Mapping[int, Record], parallel: int
) -> Iterator[tuple[Slot, list[Record]] | None]:
    """Yield each slot that has no record with those that it may read, or `None` to wait.

    The caller adds to `records` as trials end.
    """
    waiting = deque(
        (study, places)
        for study in studies
        if (places := deque(i for i, slot in enumerate(study) if slot.number not in records))
    )
    while waiting:
        for _ in range(len(waiting)):
            study, places = waiting[0]
            waiting.rotate(-1)
            earlier = study[: max(0, places[0] - parallel + 1)]
            if all(slot.number in records for slot in reversed(earlier)):
                slot = study[places.popleft()]
                if not places:
                    waiting.pop()
                yield slot, [records[slot.number] for slot in earlier]
                break
        else:
            yield None
