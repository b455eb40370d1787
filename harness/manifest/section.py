"""What the sections of a manifest share."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict


def _keyword(value: object) -> object:
    return value.strip().lower().replace("imise", "imize") if isinstance(value, str) else value


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


Keyword = BeforeValidator(_keyword)
Listed = BeforeValidator(_listed)
Names = Annotated[tuple[str, ...], Listed]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)
