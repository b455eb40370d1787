"""Lineages as a tree: each stands under the one that it was forked from."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

_MAX_DEPTH = 8  # Forks of forks would otherwise run off the screen.


def branches(lineages: Sequence[dict[str, Any]]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Depth first, each with the lines that join it to its parent."""
    names = {each["lineage"] for each in lineages}
    children = defaultdict(list)
    for each in lineages:
        children[each["parent"] if each["parent"] in names else None].append(each)

    def below(parent: str | None, indent: str) -> list[tuple[str, bool, dict[str, Any]]]:
        return [(indent, not place, each) for place, each in enumerate(children[parent][::-1])]

    stack = below(None, "")
    while stack:
        indent, is_last, lineage = stack.pop()
        yield indent + ("└─ " if is_last else "├─ "), lineage
        deeper = indent + ("   " if is_last else "│  ")
        stack += below(lineage["lineage"], deeper[: 3 * _MAX_DEPTH])
