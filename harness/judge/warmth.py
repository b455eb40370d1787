"""Which modules a fork server imports ahead. Each slows every fork, so only those in use."""

import re

from harness.model import Changes, Files

_NUMPY = ("numpy", "numpy.random")
_SCIPY = (*_NUMPY, "scipy.optimize", "scipy.spatial")
# Heaviest first. Each holds the next, so a run needs few servers.
_MODULES = {
    "sklearn": (*_SCIPY, "sklearn.ensemble", "sklearn.linear_model", "sklearn.pipeline"),
    "scipy": _SCIPY,
    "numpy": _NUMPY,
}
_IMPORT = re.compile(rb"(?:import|from)\s[^\n]{0,200}?\b(numpy|scipy|sklearn)\b")
_KIT_IMPORT = re.compile(r"(?m)^from harness\.kit(?:\.(\w+)| import ([\w, ]+))")


def kit_modules(files: Files) -> tuple[str, ...]:
    """Those of `harness.kit` that these files import."""
    sources = (file.text for path, file in files.items() if path.endswith(".py"))
    found = " ".join(" ".join(each) for source in sources for each in _KIT_IMPORT.findall(source))
    return tuple(f"harness.kit.{name}" for name in sorted(set(re.findall(r"\w+", found))))


def libraries(files: Changes) -> set[str]:
    sources = (file.content for path, file in files.items() if file and path.endswith(".py"))
    return {name.decode() for source in sources for name in _IMPORT.findall(source)}


def warm_modules(names: set[str]) -> tuple[str, ...]:
    return next((modules for name, modules in _MODULES.items() if name in names), ())
