"""Images that have been checked once, and that keep whatever a score derives from them.

One source is compared with several translations, and several scores need the same spectrum or
mask. Given as `Checked`, it pays for each only once.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property, wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

import torch
from torch import Tensor

from mammostyle.errors import UserError
from mammostyle.networks.encoders.base import check_images
from mammostyle.threads import chunked

P = ParamSpec("P")
T = TypeVar("T")


class TooSmall(UserError):
    """The images are sound, but too small for this one score."""


@dataclass(frozen=True, eq=False)
class Checked:
    """Floats `[B, 1, H, W]` in [0, 1], which nobody may change."""

    given: Tensor
    derived: dict[Hashable, Any] = field(default_factory=dict)

    @cached_property
    def pixels(self) -> Tensor:
        """In float64, which Apple's GPUs lack."""
        return (self.given.cpu() if self.given.is_mps else self.given).double()

    def chunks(self) -> list["Checked"]:
        """A few images at a time, so that memory does not grow with a batch."""
        parts = chunked(self.given)
        return [self] if len(parts) == 1 else [Checked(part) for part in parts]


Images = Tensor | Checked


def once(
    function: Callable[Concatenate[Checked, P], T],
) -> Callable[Concatenate[Checked, P], T]:
    """Keep the result with the images, for each of the positional arguments that follow them."""

    @wraps(function)
    def kept(images: Checked, /, *arguments: P.args, **keywords: P.kwargs) -> T:
        key = (function, *arguments)
        if key not in images.derived:
            images.derived[key] = function(images, *arguments, **keywords)
        result: T = images.derived[key]
        return result

    return kept


def checked_pair(source: Images, translated: Images) -> tuple[Checked, Checked]:
    """Both batches, which must have one shape."""
    x, y = _checked(source, "The source images"), _checked(translated, "The translated images")
    if x.given.shape != y.given.shape:
        raise UserError(
            f"The source images have shape {list(x.given.shape)} and the translated ones "
            f"{list(y.given.shape)}. They are compared pixel by pixel, so the two must match."
        )
    return x, y


def _checked(images: Images, subject: str) -> Checked:
    if isinstance(images, Checked):
        return images
    check_images(images, subject)
    return Checked(images)


def require_side(images: Checked, least: int, score: str) -> None:
    """Raise TooSmall unless the images have `least` px a side."""
    height, width = images.given.shape[2:]
    if min(height, width) < least:
        raise TooSmall(
            f"The images are {height} × {width} px, and {score} needs at least {least} px a side."
        )


def in_chunks(function: Callable[[Checked, Checked], Tensor], x: Checked, y: Checked) -> Tensor:
    """`function` of each chunk of pairs, in the precision that it asks for."""
    pending = list(zip(x.chunks(), y.chunks(), strict=True))[::-1]
    with torch.autocast(x.given.device.type, enabled=False):
        # Popped, so that what was derived from a chunk goes with it.
        return torch.cat([function(*pending.pop()) for _ in range(len(pending))])


def similarity(function: Callable[[Checked, Checked], Tensor], x: Checked, y: Checked) -> Tensor:
    """`in_chunks`, for an index that is 1 where images are compared with themselves."""
    return x.pixels.new_ones(len(x.given)) if x is y else in_chunks(function, x, y)
