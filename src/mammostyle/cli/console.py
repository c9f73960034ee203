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
    logging.getLogger("lightning.fabric.utilities.distributed").setLevel(logging.WARNING)
    for harmless in (
        "`broadcast_buffers` is deprecated",  # torch 2.9 has no other name for it.
        ".*does not have many workers",  # Patches are read from a memory map.
        "Experiment logs directory .* exists",  # It is output_dir, with the config in it.
        ".*GPU available but not used",
        "You're resuming from a checkpoint that ended before",  # Our stream starts at any step.
        "The `srun` command is available",  # One task starts its own ranks.
        r".*isinstance\(treespec, LeafSpec\)",
    ):
        warnings.filterwarnings("ignore", harmless)
