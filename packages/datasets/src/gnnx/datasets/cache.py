"""The folder for what gnnx downloads or generates, and can get again."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def cache_folder() -> Path:
    """`$GNNX_CACHE`, else the user's cache. It may not exist yet."""
    chosen = os.environ.get("GNNX_CACHE")
    return Path(chosen).expanduser().absolute() if chosen else user_cache_path("gnnx")
