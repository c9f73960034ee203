"""What the user sees while a verb runs."""

import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from tqdm import tqdm

_CHATTY = (
    "lightning.pytorch.utilities.rank_zero",
    "lightning.fabric.utilities.rank_zero",
    "lightning.fabric.utilities.distributed",
)
_HARMLESS = (
    ".*does not have many workers",  # Patches are read from a memory map.
    ".*GPU available but not used",
    "You're resuming from a checkpoint that ended before",  # Our stream starts at any step.
    "The `srun` command is available",  # One task starts its own ranks.
    r".*isinstance\(treespec, LeafSpec\)",
)


class _AboveProgressBars(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        tqdm.write(prefix + record.getMessage(), file=sys.stderr)


def _is_warning(record: logging.LogRecord) -> bool:
    return record.levelno >= logging.WARNING


@contextmanager
def messages(*, shown: bool = True) -> Iterator[None]:
    """Hide Lightning's chatter and, if `shown`, write our log to stderr, until the block ends."""
    with ExitStack() as undo:
        if shown:
            ours, handler = logging.getLogger("mammostyle"), _AboveProgressBars()
            undo.callback(ours.setLevel, ours.level)
            undo.callback(ours.removeHandler, handler)
            ours.addHandler(handler)
            ours.setLevel(logging.INFO)
        # Filters, since Lightning sets its loggers' levels on import.
        for logger in map(logging.getLogger, _CHATTY):
            undo.callback(logger.removeFilter, _is_warning)
            logger.addFilter(_is_warning)
        undo.enter_context(warnings.catch_warnings())
        for message in _HARMLESS:
            warnings.filterwarnings("ignore", message)
        yield
