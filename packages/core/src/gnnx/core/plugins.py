"""The interfaces that aggregator and attention plugins extend."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

from torch import Tensor, nn

from gnnx.core import registry
from gnnx.core.errors import InputError, TrainingError
from gnnx.core.neighbourhoods import Neighbourhoods
from gnnx.core.options import options_for


@dataclass(frozen=True)
class Context:
    """What a plugin may know of the model and of its training data.

    edge_kinds: 1 in plain graphs; 4 in frameworks (attacker, attacked, mutual, self).
    degrees: `degrees[n]` counts the training neighbourhoods that have n members.
    attention: The name of the run's attention.
    options: The run's plugin options. Each plugin is given those that it declares.
    """

    edge_kinds: int = 1
    degrees: tuple[int, ...] = ()
    attention: str = "gat"
    options: Mapping[str, Any] = field(default_factory=dict)


class Properties(NamedTuple):
    pure: bool
    reads_neighbour_size: bool
    stackable: bool


class Plugin(nn.Module):
    """A module that reads neighbourhoods.

    Its options are the keyword-only parameters of `__init__`. The class attributes declare what
    the engine may exploit, and each defaults to the safe value. A subclass in another module
    starts from the safe values again, since its parent's author cannot vouch for it.

    interface: The version of the plugin interface that it was written for.
    ranges: A search range for each option, written as in a space file.
    pure: A neighbourhood's result depends on its centre and its multiset of messages alone:
        no randomness, no statistics of the batch, and no state that a call changes. Equal
        neighbourhoods are then computed once, and `forward` may be traced and not called again.
    reads_neighbour_size: Whether it also reads `Neighbourhoods.neighbour_size`.
    stackable: It is pure, runs under `torch.func.vmap`, and keeps whatever it takes from
        `context.degrees` in buffers. Folds can then train as one model.
    """

    interface: ClassVar[int] = 1
    ranges: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    pure: bool = False
    reads_neighbour_size: bool = True
    stackable: bool = False

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        for name in Properties._fields:
            declarer = next(parent for parent in cls.__mro__ if name in vars(parent))
            if declarer.__module__ != cls.__module__:
                setattr(cls, name, getattr(Plugin, name))

    def __init__(self, width: int, context: Context) -> None:
        super().__init__()


class Attention(Plugin):
    """Scores each edge of the neighbourhoods."""

    def forward(self, hood: Neighbourhoods) -> Tensor:
        """Return `[edges]`."""
        raise NotImplementedError


class Aggregator(Plugin):
    """Reduces each neighbourhood's messages, of `width` channels, to one row."""

    def __init__(self, width: int, context: Context) -> None:
        super().__init__(width, context)
        self.out_width = width

    def forward(self, hood: Neighbourhoods) -> Tensor:
        """Return `[nodes, out_width]`."""
        raise NotImplementedError


class AttentionAggregator(Aggregator):
    """An aggregator that is given the run's attention, as `self.attention`."""

    def __init__(self, width: int, context: Context) -> None:
        super().__init__(width, context)
        attention = registry.load("attention", context.attention)
        self.attention = attention(width, context, **options_for(attention, context.options))


def build_aggregator(name: str, width: int, context: Context) -> Aggregator:
    aggregator = registry.load("aggregator", name)
    built = aggregator(width, context, **options_for(aggregator, context.options))
    if "_modules" not in vars(built):
        raise InputError(f"{name} must call super().__init__(width, context) first.")
    return built


def wrong_shape(aggregator: Aggregator, result: Tensor, nodes: int) -> TrainingError:
    return TrainingError(
        f"{type(aggregator).__name__} returned {list(result.shape)}, where [nodes, out_width] is "
        f"{[nodes, aggregator.out_width]}. If that width is meant, set out_width in __init__."
    )


def properties_of(model: nn.Module) -> Properties:
    """What holds for all the plugins in a model at once."""
    plugins = [module for module in model.modules() if isinstance(module, Plugin)]
    return Properties(
        pure=all(plugin.pure for plugin in plugins),
        reads_neighbour_size=any(plugin.reads_neighbour_size for plugin in plugins),
        stackable=all(plugin.stackable and plugin.pure for plugin in plugins),
    )
