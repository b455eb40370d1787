"""From the text of a manifest, as people save it, to a Manifest or one clear message."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from harness.errors import UserError
from harness.manifest import Manifest
from harness.problem.keys import Location, keys_at, kinds_at, nearest_key
from harness.problem.plain_yaml import load_yaml, written_at


def parse_manifest(text: bytes, place: Path, overrides: Sequence[str] = ()) -> Manifest:
    written = load_yaml(text, place) or {}
    if not isinstance(written, dict):
        raise UserError(place, "it holds no keys", "Begin with objective: {direction: maximize}")
    source = _Source(text, place)
    data = source.tidy(written, ())
    params = source.tidy(data["params"], ("params",)) if "params" in data else {}
    for each in overrides:
        source.override(data, each)
    data.setdefault("objective", {})
    try:
        manifest = Manifest.model_validate(data)
    except ValidationError as error:
        raise source.explain(error) from None
    if manifest.params != params and ("objective", "benchmark") not in source.overridden:
        # A benchmark holds for its own params only; a wrong one would prune good lineages.
        own = params if isinstance(params, dict) else {}
        known = (
            each.benchmark for each in manifest.variants if own | each.params == manifest.params
        )
        objective = manifest.objective.model_copy(update={"benchmark": next(known, None)})
        return manifest.model_copy(update={"objective": objective})
    return manifest


@dataclass
class _Source:
    text: bytes
    place: Path
    overridden: list[Location] = field(default_factory=list)

    def tidy(self, value: Any, location: Location) -> Any:
        """A copy in which our keys are in lower case, and those left blank are gone."""
        kinds = kinds_at(location)
        if isinstance(value, bool) and {int, float} & kinds and bool not in kinds:
            off = ", or null for none" if type(None) in kinds else ""
            raise self._error(location, "cannot be yes or no", f"Give a number{off}")
        if isinstance(value, list):
            return [self.tidy(item, (*location, index)) for index, item in enumerate(value)]
        if not isinstance(value, dict):
            return value
        known, tidied = keys_at(location), {}
        for key, item in value.items():
            key = str(key).lower() if str(key).lower() in known else key
            if key in tidied:
                raise self._error((*location, key), "is repeated", "Keep one of the two")
            if not (item is None and key in known and self._is_blank((*location, key))):
                tidied[key] = self.tidy(item, (*location, key))
        return tidied

    def _is_blank(self, location: Location) -> bool:
        """A bare `usd:` must keep the default cap. Only `usd: null` lifts it."""
        if len(location) == 1:
            return True
        found = None if self._is_overridden(location) else written_at(self.text, location)
        return found is not None and found[1] == ""

    def override(self, data: Any, setting: str) -> None:
        key, equals, text = setting.partition("=")
        location = tuple(key.strip().split("."))
        if not equals or not all(location):
            raise UserError(f"--set {setting}", "it is not KEY=VALUE", "Write it as budget.usd=10")
        for depth, part in enumerate(location, 1):
            if isinstance(data, list) and part.isdecimal() and int(part) < len(data):
                index: int | str = int(part)
            elif isinstance(data, dict):
                index = part
                if data.get(part) is None:
                    data[part] = {}
            else:
                section = ".".join(location[: depth - 1])
                raise UserError(f"--set {key}", f"{section} has no {part}", "Set it as a whole")
            if depth < len(location):
                data = data[index]
        self.overridden.append(location)
        data[index] = self.tidy(_value(text, kinds_at(location), f"--set {key}"), location)

    def explain(self, error: ValidationError) -> UserError:
        # A misspelled key also makes a required one missing, and is the real cause.
        first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        location = first["loc"]
        if first["type"] == "extra_forbidden":
            return self._error(location, "is not a known key", nearest_key(location))
        if first["type"] == "missing":
            is_direction = location == ("objective", "direction")
            remedy = "Set it to maximize or minimize" if is_direction else "Add it"
            return self._error(location, "is missing", remedy)
        remedies = {
            "string_type": "It should be text: put it in quotes",
            "tuple_type": "It should be a list, such as [a, b]",
            "model_type": f"It should hold keys, among: {', '.join(keys_at(location))}",
        }
        said = (
            first["msg"].replace("Input should", "It should").replace("Value error,", "Note that")
        )
        cause = f"cannot be {first['input']!r:.80}"
        return self._error(location, cause, remedies.get(first["type"], said))

    def _is_overridden(self, location: Location) -> bool:
        return any(all(a == str(b) for a, b in zip(each, location)) for each in self.overridden)

    def _error(self, location: Location, cause: str, remedy: str) -> UserError:
        cause = f"{'.'.join(map(str, location)) or 'it'} {cause}"
        if self._is_overridden(location):
            return UserError(f"{self.place} (--set)", cause, remedy)
        found = written_at(self.text, location)
        return UserError(self.place, f"line {found[0]}: {cause}" if found else cause, remedy)


def _value(text: str, kinds: set[Any], place: str) -> Any:
    """YAML if it is a number, a keyword, or in quotes or brackets. All else is text as typed."""
    word = text.strip()
    if re.search("[\ud800-\udfff]", text):
        raise UserError(place, "the value is not UTF-8", "Type it again")
    if not word:  # Such as an unset shell variable, which must not lift a cap.
        raise UserError(place, "it has no value", 'Give one: null is none, and "" is empty text')
    if str in kinds and kinds <= {str, type(None)}:
        if word == "null":
            return None
        with suppress(UserError):
            if word[0] == word[-1] and word[0] in "'\"":
                return str(load_yaml(word, place))
        return text
    is_yaml = word[0] in "[{'\"" or re.fullmatch(r"[-+]?\.?\w[\w.+-]*|~", word)
    return load_yaml(word, place) if is_yaml else text
