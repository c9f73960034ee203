"""Progress bars, on stderr so that stdout holds only results."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from tqdm.auto import tqdm

T = TypeVar("T")

_hidden = False


def silence() -> None:
    """Hide this process's bars: of several ranks, only the first should draw any."""
    global _hidden
    _hidden = True


def progress(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Yield `items` under a bar, which a log file is spared."""
    yield from tqdm(items, desc=description, total=total, leave=False, disable=_hidden or None)
