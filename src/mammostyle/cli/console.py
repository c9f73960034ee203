"""What the user sees on the terminal."""

import logging
import sys
import warnings

from tqdm import tqdm


class _AboveProgressBars(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        tqdm.write(prefix + record.getMessage(), file=sys.stderr)


def start_logging() -> None:
    ours = logging.getLogger("mammostyle")
    ours.handlers = [_AboveProgressBars()]
    ours.setLevel(logging.INFO)
    # Lightning sets its loggers' levels on import, so a level set here would not last.
    for package in ("pytorch", "fabric"):
        chatter = logging.getLogger(f"lightning.{package}.utilities.rank_zero")
        chatter.filters = [lambda record: record.levelno >= logging.WARNING]
    for harmless in (
        ".*does not have many workers",  # Patches are read from a memory map.
        "Experiment logs directory .* exists",  # It is output_dir, with the config in it.
        ".*GPU available but not used",
        r".*isinstance\(treespec, LeafSpec\)",
    ):
        warnings.filterwarnings("ignore", harmless)
