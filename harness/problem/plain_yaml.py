"""YAML as people mean it: plain data only, of bounded size, with no key said twice."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from harness.errors import UserError

MAX_BYTES = 1 << 20
_TAG = "tag:yaml.org,2002:"


def _fault(node: yaml.Node, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)


class _Loader(yaml.SafeLoader):
    def construct_document(self, node: yaml.Node) -> Any:
        _measure(node, {})
        return super().construct_document(node)

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            if isinstance(node.value, str):
                node.value.encode()  # An escape can spell half a character.
            return super().construct_object(node, deep)
        except (ValueError, LookupError):
            raise _fault(node, f"{node.value!r:.40} cannot be read") from None


def _measure(node: yaml.Node, sizes: dict[yaml.Node, int]) -> int:
    """Its size with aliases written out. Refuses repeated keys on the way."""
    if isinstance(node, yaml.ScalarNode):
        return len(node.value) + 1
    if node not in sizes:
        sizes[node] = MAX_BYTES  # For a node that holds itself.
        children = node.value
        if isinstance(node, yaml.MappingNode):
            _refuse_repeats([key for key, _ in node.value if isinstance(key, yaml.ScalarNode)])
            children = [each for pair in node.value for each in pair]
        sizes[node] = 1 + sum(_measure(child, sizes) for child in children)
    if sizes[node] > MAX_BYTES:
        raise _fault(node, "its aliases expand to more than 1 MB")
    return sizes[node]


def _refuse_repeats(keys: list[yaml.ScalarNode]) -> None:
    seen = set()
    for key in keys:
        if key.value in seen:
            raise _fault(key, f"the key {key.value} is repeated")
        seen.add(key.value)


def _number(loader: _Loader, node: yaml.ScalarNode) -> object:
    """YAML 1.1 would read 010 as 8, and 1:30 as 90."""
    if ":" in node.value:
        return node.value
    if node.tag == f"{_TAG}float":
        return loader.construct_yaml_float(node)
    return int(node.value, 0 if re.search("[xb]", node.value) else 10)


_Loader.add_implicit_resolver(f"{_TAG}int", re.compile(r"[-+]?\d+$"), list("-+0"))
_Loader.add_implicit_resolver(  # YAML 1.1 reads 1e-6 and -.5 as text.
    f"{_TAG}float", re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"), list("-+.0123456789")
)
for _name in ("int", "float"):
    _Loader.add_constructor(_TAG + _name, _number)
for _name in ("timestamp", "value"):
    _Loader.add_constructor(_TAG + _name, lambda loader, node: node.value)
for _name in ("binary", "set", "omap", "pairs"):
    del _Loader.yaml_constructors[_TAG + _name]


def load_yaml(text: str | bytes, place: Path | str) -> Any:
    if len(text) > MAX_BYTES:
        raise UserError(place, "it is larger than 1 MB", "Move bulky data to a file of its own")
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        marks = filter(None, (error.context_mark, error.problem_mark))
        if odd := [mark for mark in marks if "\xa0" in (mark.get_snippet(0, 400) or "")]:
            cause = f"line {odd[0].line + 1}: a no-break space"
            raise UserError(place, cause, "Type an ordinary space instead") from None
        if "\\t" in str(error.problem):
            raise UserError(place, f"{line}a tab", "Use spaces instead") from None
        if "mapping values" in str(error.problem):
            remedy = "Put text that holds a colon in quotes, and check the indentation"
            raise UserError(place, f"{line}a colon where no key can be", remedy) from None
        problem = f"{error.context}, " if str(error.problem).startswith("but") else ""
        raise UserError(
            place, f"{line}{problem}{error.problem}", "Correct the YAML there"
        ) from None
    except RecursionError:
        raise UserError(place, "it is nested too deeply", "Flatten it") from None
    except yaml.YAMLError as error:
        cause = str(error).partition("\n")[0]
        raise UserError(place, f"it is not YAML ({cause})", "Save it as UTF-8 text") from None


def written_at(text: bytes, location: Sequence[object]) -> tuple[int, str | None] | None:
    """In text that loads: the line of a key, and its value as typed if that is a scalar."""
    node, line = yaml.compose(text, _Loader), 0
    for part in location:
        if isinstance(node, yaml.MappingNode):
            pairs = {str(key.value).lower(): (key, value) for key, value in node.value}
        elif isinstance(node, yaml.SequenceNode):
            pairs = {str(index): (item, item) for index, item in enumerate(node.value)}
        else:
            break
        if str(part).lower() not in pairs:
            return None
        key, node = pairs[str(part).lower()]
        line = key.start_mark.line + 1
    return (line, node.value if isinstance(node, yaml.ScalarNode) else None) if line else None
