"""A run: the flat, validated settings of one training."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from gnnx.core import registry
from gnnx.core.errors import InputError, unknown
from gnnx.core.options import Typed, options_for

Features = Literal["labels", "attributes", "both", "standardised", "degree", "constant"]
Protocol = Literal["nested", "paper"]

MACHINE_KEYS = ("device", "threads")
"""They say where a run trains, and are no part of what it is."""


class Run(Typed):
    """The settings that both models share."""

    dataset: str
    aggregator: str
    attention: str = "gat"
    options: Mapping[str, Any] = Field(default_factory=dict)
    protocol: Protocol = "nested"
    splits: str | None = None
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    device: Literal["auto", "cpu", "cuda"] = "auto"
    threads: Annotated[int, Field(ge=1, le=4096)] | None = None
    precision: Literal["fp32", "bf16"] = "fp32"

    @field_validator("device", mode="before")
    @classmethod
    def _gpu_is_cuda(cls, device: Any) -> Any:
        return "cuda" if str(device).strip().lower() == "gpu" else device

    @field_validator("aggregator", "attention")
    @classmethod
    def _spell_as_installed(cls, name: str, info: ValidationInfo) -> str:
        return registry.spelled(
            "aggregator" if info.field_name == "aggregator" else "attention", name
        )

    @model_validator(mode="after")
    def _check_plugins(self) -> Self:
        plugins = (
            registry.load("aggregator", self.aggregator),
            registry.load("attention", self.attention),
        )
        declared = {key for plugin in plugins for key in options_for(plugin, self.options)}
        for key in self.options.keys() - declared:
            raise unknown(f"option of {self.aggregator}", key, declared)
        return self


class GraphRun(Run):
    """Graph classification with CPAN. The defaults are the paper's for bioinformatics sets."""

    aggregator: str = "f-additive"
    features: Features = "labels"
    layers: Annotated[int, Field(ge=1, le=256)] = 4
    hidden: Annotated[int, Field(ge=1, le=8192)] = 32
    readout: Literal["normalised", "sum", "mean"] = "normalised"
    epochs: Annotated[int, Field(ge=1, le=1_000_000)] = 300
    batch_size: Annotated[int, Field(ge=1)] = 32
    lr: Annotated[float, Field(gt=0)] = 0.01
    weight_decay: Annotated[float, Field(ge=0)] = 0.0
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.5
    folds: Annotated[int, Field(ge=1)] = 10
    max_folds: Annotated[int, Field(ge=1)] | None = None
    repeats: Annotated[int, Field(ge=1, le=1000)] = 1

    @model_validator(mode="after")
    def _check_batches(self) -> Self:
        if self.batch_size == 1 and self.readout == "normalised":
            raise InputError("batch_size=1: one graph cannot be normalised. Set readout=sum.")
        return self
