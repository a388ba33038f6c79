"""Plugin interfaces, neighbourhoods, models and training.

The names that a plugin's author needs are all here: `from gnnx.core import Aggregator`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gnnx.core.data import Dataset as Dataset
    from gnnx.core.data import Frameworks as Frameworks
    from gnnx.core.data import Graphs as Graphs
    from gnnx.core.data import Split as Split
    from gnnx.core.errors import InputError as InputError
    from gnnx.core.neighbourhoods import Neighbourhoods as Neighbourhoods
    from gnnx.core.plugins import Aggregator as Aggregator
    from gnnx.core.plugins import Attention as Attention
    from gnnx.core.plugins import AttentionAggregator as AttentionAggregator
    from gnnx.core.plugins import Context as Context
    from gnnx.core.supplied import allow_plugin as allow_plugin

_MODULES = {
    **dict.fromkeys(("Dataset", "Frameworks", "Graphs", "Split"), "data"),
    **dict.fromkeys(("Aggregator", "Attention", "AttentionAggregator", "Context"), "plugins"),
    "InputError": "errors",
    "Neighbourhoods": "neighbourhoods",
    "allow_plugin": "supplied",
}


def __getattr__(name: str) -> Any:
    """Import late, so that the modules that need no torch can go without it."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
