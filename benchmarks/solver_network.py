"""The solver's network: shipping trained seeds, and scoring what is shipped.

python benchmarks/solver_network.py ship RUN...     # the --out folders of gnnx train
python benchmarks/solver_network.py validation
python benchmarks/solver_network.py test [SET]...   # names or folders; PBBG and KWT by default
"""

import json
import shutil
import sys
from collections import defaultdict
from math import inf
from pathlib import Path
from unittest.mock import patch

import numpy as np
from measuring import table
from scipy.optimize import minimize_scalar
from scipy.special import expit

from gnnx.argumentation import IN, UNDECIDED, UNKNOWN, grounded_labelling
from gnnx.argumentation.findings import Findings
from gnnx.core.metrics import confusion, mcc
from gnnx.datasets import load_dataset
from gnnx.datasets.frameworks import named
from gnnx.datasets.frameworks.labelled import unpack
from gnnx.solver.network import ensemble
from gnnx.solver.network.weights import OUTPUTS, SHIPPED, load_members
from gnnx.solver.prediction import DOUBTS, by_network

LABELLING_SECONDS, BINS = 2, 10


def validation_sets():
    mix = named.af_mix()
    yield "af-mix validation", mix.data.select(mix.splits[0].validation)
    yield "PBBG-val", named.pbbg_val().data
    yield "PBBG-val, 100 arguments", named.pbbg_validation(100, 200).data


def test_sets(sources):
    for source in sources or ("pbbg-test", "pbbg-scale", "kwt"):
        dataset = load_dataset(source, tasks=OUTPUTS, timeout=LABELLING_SECONDS)
        kept = np.flatnonzero([not family.endswith("buster") for family in dataset.data.families])
        without = ", no `buster`" * (len(kept) < len(dataset.data))
        yield dataset.name + without, dataset.data.select(kept)


def neural(members, framework):
    """As `--mode neural`, for all tasks from one run of each member.

    Returns the grounded labelling, the mean logits, and for each task the proven answers and the
    probabilities of the ensemble and then of each member alone.
    """
    grounded, votes, vote, answers = grounded_labelling(framework), {}, ensemble._vote, {}

    def once(member, *rest):
        return votes.get(member) or votes.setdefault(member, vote(member, *rest))

    with patch.object(ensemble, "_vote", once):
        for task in OUTPUTS:
            found = Findings.before_search(task, grounded)
            proven = found.proven()
            question = framework, grounded, task, found, proven == UNKNOWN, inf
            chances = [by_network(some, *question) for some in (members, *zip(members))]
            answers[task] = proven, np.where(proven == UNKNOWN, chances, proven)
    return grounded, [np.mean(each, 0) for each in zip(*votes.values(), strict=True)], answers


def ship(*runs):
    """Copy the models, and fit one temperature for each output on the validation sets."""
    shutil.rmtree(SHIPPED, ignore_errors=True)
    for card in (card for run in runs for card in Path(run).glob("*/model.json")):
        seed = json.loads(card.read_text())["run"]["seed"]
        shutil.copytree(card.parent, SHIPPED / f"seed-{seed}")
    members, margins = load_members(SHIPPED), defaultdict(list)
    for _, data in validation_sets():
        for instance in (unpack(data, position) for position in range(len(data))):
            grounded, logits, _ = neural(members, instance.framework)
            # With one component, the logits are in the arguments' own order.
            if logits and len(logits[1]) == 1:
                stable = instance.answers["DC-ST"].any()
                margins["exists"].append(logits[1] if stable else -logits[1])
                for task, column in zip(OUTPUTS, logits[0].T, strict=True):
                    if stable or task.endswith("PR"):
                        truth = instance.answers[task][grounded == UNDECIDED]
                        margins[task].append((2 * truth - 1) * column)
    temperatures = [temperature(np.concatenate(margins[key])) for key in (*OUTPUTS, "exists")]
    for card in SHIPPED.glob("*/model.json"):
        whole = json.loads(card.read_text()) | {"temperatures": temperatures}
        card.write_text(json.dumps(whole, indent=2) + "\n")
    print("Temperatures:", temperatures)


def temperature(margins):
    best = minimize_scalar(lambda t: np.logaddexp(0, -margins / t).mean(), bounds=(0.25, 4))
    return round(float(best.x), 2)


def calibration_error(chances, truth):
    bins = np.minimum((chances * BINS).astype(int), BINS - 1)
    return abs(np.bincount(bins, chances - truth)).sum() / len(truth)


def score(sets):
    members, existence = load_members(SHIPPED), []

    def rows(name, data):
        columns, stable = defaultdict(list), []
        for instance in (unpack(data, position) for position in range(len(data))):
            if not instance.answers:
                continue
            grounded, logits, answers = neural(members, instance.framework)
            for task in instance.answers.keys() & OUTPUTS:
                columns[task].append((instance.answers[task], grounded, *answers[task]))
            if logits and "DC-ST" in instance.answers:
                chance = np.sort(expit(logits[1]))[:DOUBTS].prod()
                stable.append((instance.answers["DC-ST"].any(), chance > 0.5))
        truth, guess = np.array(stable).T
        shares = (f"{each.mean():.1%}" for each in (truth, truth == guess))
        existence.append((name, f"{len(truth):,}", *shares, f"{mcc(confusion(guess, truth)):.3f}"))
        for task in OUTPUTS:
            parts = zip(*columns[task], strict=True)
            truth, grounded, proven, chances = (np.concatenate(each, -1) for each in parts)
            baseline, whole, *seeds = (
                mcc(confusion(guess, truth)) for guess in (grounded == IN, *(chances > 0.5))
            )
            error = calibration_error(chances[0][proven == UNKNOWN], truth[proven == UNKNOWN])
            spread = f"{np.mean(seeds):.4f} ± {np.std(seeds, ddof=len(seeds) > 1):.4f}"
            figures = f"{baseline:.3f}", f"{whole:.4f}", spread, f"{error:.3f}"
            yield f"{name}, {task}", f"{len(columns[task]):,}", *figures

    header = "Set and task", "Frameworks", "Grounded", "`neural`", "One seed", "Calibration error"
    table("Pooled MCC", header, (row for each in sets for row in rows(*each)))
    header = "Set", "Left open by grounded", "Have one", "Judged rightly", "MCC"
    table("Is there a stable extension?", header, existence)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["ship", *runs] if runs:
            ship(*runs)
        case ["validation"]:
            score(validation_sets())
        case ["test", *sources]:
            score(test_sets(sources))
        case _:
            sys.exit(__doc__)
