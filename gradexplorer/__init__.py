"""See where a PyTorch gradient died, why, and what to change."""

from typing import Any

from gradexplorer.api import capture, compare, explore, load, start
from gradexplorer.compared import Comparison
from gradexplorer.model.finding import Finding
from gradexplorer.run import Run

__version__ = "0.2.0"
__all__ = ["Comparison", "Finding", "Run", "capture", "compare", "explore", "load", "start"]


def load_ipython_extension(ipython: Any) -> None:
    from gradexplorer.notebook import magic

    magic.register(ipython)


def unload_ipython_extension(ipython: Any) -> None:
    from gradexplorer.notebook import magic

    magic.unregister()
