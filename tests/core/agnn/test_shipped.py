from importlib.resources import files

import pytest

from gnnx.core.agnn.inference import infer
from gnnx.core.agnn.run import FrameworkRun
from gnnx.core.agnn.saved import load_model
from gnnx.core.metrics import confusion, mcc
from gnnx.datasets.frameworks.named import pbbg_val


@pytest.mark.parametrize("aggregator", ["sum", "mean", "max", "attention", "conv"])
def test_a_shipped_model_is_what_its_card_says(aggregator):
    folder = files("gnnx.experiments.argumentation") / "weights" / aggregator
    model, frameworks = load_model(folder), pbbg_val().data
    standard = FrameworkRun(dataset="pbbg", aggregator=aggregator, precision="bf16")
    assert model.card["command"] == model.run.command() == standard.command()
    assert (folder / "model.safetensors").stat().st_size < 1_500_000
    logits = infer(model.network, frameworks, model.run.steps)
    score = mcc(confusion(logits > 0, frameworks.accepted["DS-PR"]))
    assert score == pytest.approx(model.card["validation_score"], abs=1e-3)
