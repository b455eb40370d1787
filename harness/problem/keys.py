"""Which keys a manifest has, and what each may hold."""

from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from harness.errors import suggestion
from harness.manifest import Manifest

Location = tuple[Any, ...]


def kinds_at(location: Location) -> set[Any]:
    """The types that the manifest allows there. None, for a key that it does not have."""
    kinds: list[Any] = [Manifest]
    for part in location:
        inner = []
        for kind in kinds:
            if part in getattr(kind, "model_fields", ()):
                inner.append(kind.model_fields[part].annotation)
            elif get_origin(kind) in (dict, tuple):
                inner.append(get_args(kind)[get_origin(kind) is dict])
        kinds = [each for annotation in inner for each in _alternatives(annotation)]
    return set(kinds)


def keys_at(location: Location) -> list[str]:
    return [key for kind in kinds_at(location) for key in getattr(kind, "model_fields", ())]


def nearest_key(location: Location) -> str:
    word, beside = str(location[-1]).lower(), keys_at(location[:-1])
    homes = [section for section in keys_at(()) if word in keys_at((section,))]
    if word not in beside and homes:  # As when its indentation was lost.
        return f"Put it under {' or '.join(homes)}"
    return suggestion(word, beside)


def _alternatives(annotation: Any) -> list[Any]:
    if get_origin(annotation) is Annotated:
        return _alternatives(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [each for member in get_args(annotation) for each in _alternatives(member)]
    return [annotation]
