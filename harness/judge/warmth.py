"""Which modules a fork server imports ahead. Each slows every fork, so only those in use."""

import re
from collections.abc import Iterable

_NUMPY = ("numpy", "numpy.random")
_SCIPY = (*_NUMPY, "scipy.optimize", "scipy.spatial")
_IMPORT = re.compile(rb"(?:import|from)\s[^\n]*?\b(numpy|scipy)\b")


def warm_modules(sources: Iterable[bytes]) -> tuple[str, ...]:
    names = {name for source in sources for name in _IMPORT.findall(source)}
    return _SCIPY if b"scipy" in names else _NUMPY if names else ()
