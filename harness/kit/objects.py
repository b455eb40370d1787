"""For a candidate that is a class. Only plain data crosses, so its objects live and die there."""

from importlib import import_module
from typing import Any


def build_and_call(module: str, name: str, built: tuple[Any, ...], called: tuple[Any, ...]) -> Any:
    """Runs in the candidate's process: `module.name(*built)(*called)`."""
    return getattr(import_module(module), name)(*built)(*called)
