"""The folder for what gnnx downloads or generates, and can get again."""

import os
from pathlib import Path

from platformdirs import user_cache_path

from gnnx.core.files import expanded


def cache_folder() -> Path:
    """`$GNNX_CACHE`, else the user's cache. It may not exist yet."""
    chosen = os.environ.get("GNNX_CACHE")
    return expanded(chosen).absolute() if chosen else user_cache_path("gnnx")
