"""Turning plain values from a config or a checkpoint into checked settings."""

from collections.abc import Mapping
from typing import Annotated, TypeVar

from pydantic import Field, TypeAdapter, ValidationError

from mammostyle.errors import UserError

T = TypeVar("T")

Fraction = Annotated[float, Field(ge=0, le=1)]
Decay = Annotated[float, Field(ge=0, lt=1)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]


def parse(kind: type[T], values: Mapping[str, object], key: str = "") -> T:
    """Build the dataclass `kind` from those `values` that are its fields.

    `key` is where the values stand in the configuration, for the error message.
    """
    try:
        return TypeAdapter(kind).validate_python(values)
    except ValidationError as error:
        faults = [
            f"{'.'.join(map(str, [key, *fault['loc']])).lstrip('.')}"
            f"{'' if fault['type'] == 'missing' else '=' + repr(fault['input'])}: {fault['msg']}."
            for fault in error.errors()[:10]
        ]
        raise UserError("\n".join(faults)) from None
