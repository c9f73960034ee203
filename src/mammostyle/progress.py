"""How far a long step has come and how long it will take, on stderr."""

import logging
import time
from collections.abc import Iterable, Iterator, Sized
from contextlib import contextmanager
from typing import TypeVar

from tqdm.auto import tqdm

log = logging.getLogger(__name__)

T = TypeVar("T")
_FIRST_LINE_S, _LONGEST_PAUSE_S = 10, 600


class Progress:
    """A bar on a terminal. A log file gets a line instead, at ever longer intervals."""

    def __init__(self, description: str, total: int | None, initial: int = 0) -> None:
        self.description, self.total = description, total
        self.initial = self.done = initial
        hidden = not log.isEnabledFor(logging.INFO) or None
        self.bar = tqdm(desc=description, total=total, initial=initial, leave=False, disable=hidden)
        self.started, self.due = time.monotonic(), float(_FIRST_LINE_S)

    def advance(self) -> None:
        """Count one more item."""
        self.done += 1
        self.bar.update()
        elapsed = time.monotonic() - self.started
        if self.bar.disable and elapsed > self.due and self.done < (self.total or 0):
            self.due = elapsed + min(2 * elapsed, _LONGEST_PAUSE_S)
            left = elapsed * ((self.total or 0) - self.done) / (self.done - self.initial)
            counts = (self.description, self.done, self.total)
            log.info("%s: %d of %d, %s left", *counts, tqdm.format_interval(left))


def progress(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Yield `items`, and show the progress through them."""
    shown = Progress(description, len(items) if isinstance(items, Sized) else total)
    with shown.bar:
        for item in items:
            yield item
            shown.advance()


@contextmanager
def silenced() -> Iterator[None]:
    """Hide progress and all messages but errors: of several ranks, only the first should speak."""
    ours = logging.getLogger("mammostyle")
    level = ours.level
    ours.setLevel(logging.ERROR)
    try:
        yield
    finally:
        ours.setLevel(level)
