"""From the text of a manifest, as people save it, to a Manifest or one clear message."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic import BaseModel, ValidationError

from harness.errors import UserError, suggestion
from harness.manifest import Manifest

_MAX_BYTES = 1 << 20


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"the key {key.value} is repeated"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


# YAML 1.1 reads 1e-6 as text, and 2020-01-01 as a date, which is not plain data.
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float",
    re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"),
    list("-+.0123456789"),
)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda loader, node: node.value)


def load_yaml(text: str | bytes, place: Path | str) -> Any:
    if len(text) > _MAX_BYTES:
        raise UserError(place, "it is larger than 1 MB", "Move bulky data to a file of its own")
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        if "\\t" in str(error.problem):
            raise UserError(place, f"{line}a tab", "Use spaces instead") from None
        raise UserError(place, f"{line}{error.problem}", "Correct the YAML there") from None
    except (yaml.YAMLError, RecursionError) as error:
        cause = str(error).partition("\n")[0]
        raise UserError(place, f"it is not YAML ({cause})", "Save it as UTF-8 text") from None


def parse_manifest(text: bytes, place: Path, overrides: Sequence[str] = ()) -> Manifest:
    written = load_yaml(text, place) or {}
    if not isinstance(written, dict):
        raise UserError(place, "it holds no keys", "Begin with objective: {direction: maximize}")
    data = {key: value for key, value in written.items() if value is not None}
    params = dict(data["params"]) if isinstance(data.get("params"), dict) else {}
    keys = [_override(data, each) for each in overrides]
    data.setdefault("objective", {})
    try:
        manifest = Manifest.model_validate(data)
    except ValidationError as error:
        raise _explain(error, place, keys) from None
    if manifest.params != params and "objective.benchmark" not in keys:
        # A benchmark holds for its own params only; a wrong one would prune good lineages.
        objective = manifest.objective.model_copy(update={"benchmark": None})
        return manifest.model_copy(update={"objective": objective})
    return manifest


def _override(data: dict[str, Any], setting: str) -> str:
    key, equals, value = setting.partition("=")
    if not equals:
        raise UserError(f"--set {setting}", "it has no value", "Write it as KEY=VALUE")
    *sections, last = key.strip().split(".")
    for section in sections:
        if data.get(section) is None:
            data[section] = {}
        data = data[section]
        if not isinstance(data, dict):
            raise UserError(f"--set {key}", f"{section} has no keys", f"Set {section} as a whole")
    data[last] = load_yaml(value, f"--set {key}")
    return key.strip()


def _explain(error: ValidationError, manifest: Path, overridden: list[str]) -> UserError:
    # A misspelled key also makes a required one missing, and is the real cause.
    first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    key = ".".join(map(str, first["loc"]))
    is_ours = any(f"{each}.".startswith(f"{key}.") for each in overridden)
    place = f"{manifest} (--set)" if is_ours else manifest
    if first["type"] == "extra_forbidden":
        return UserError(place, f"{key} is not a known key", _nearest_key(first["loc"]))
    if first["type"] == "missing":
        remedy = "Set it to maximize or minimize" if key == "objective.direction" else "Add it"
        return UserError(place, f"{key} is missing", remedy)
    remedy = first["msg"].replace("Input should", "It should").replace("Value error,", "Note that")
    return UserError(place, f"{key} cannot be {first['input']!r:.80}", remedy)


def _nearest_key(location: tuple[int | str, ...]) -> str:
    section: Any = Manifest
    for part in location[:-1]:
        if isinstance(section, type) and issubclass(section, BaseModel):
            section = section.model_fields[str(part)].annotation
        else:  # The named or numbered entries of a collection.
            section = next(each for each in get_args(section) if hasattr(each, "model_fields"))
    return suggestion(str(location[-1]), getattr(section, "model_fields", ()))
