"""`mammostyle VERB key=value ...`"""

import ctypes
import platform
import sys
from collections.abc import Sequence
from pathlib import Path

from mammostyle.cli.usage import VERBS, overview, usage
from mammostyle.console import messages
from mammostyle.errors import UserError, explained

_HELP = {"-h", "--help"}
_IMAGE_FOR_EACH_THREAD = {"profile", "sites", "translate"}
_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8


def main(arguments: Sequence[str] | None = None, *, conf: Path | None = None) -> None:
    """Run a verb. `conf` replaces the folder of configs that ships with the package."""
    verb, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if verb in _HELP:
        print(overview())
        return
    try:
        if verb not in VERBS:
            raise UserError(f"{verb!r} is not a command. Choose from: {', '.join(VERBS)}.")
        if _HELP.intersection(rest):
            print(usage(verb))
            return
        if verb in _IMAGE_FOR_EACH_THREAD and platform.libc_ver()[0] == "glibc":
            # Or the threads' heaps would keep all the images that they have freed.
            ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
            ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 2**23)
        # Imported late, since `--help` needs no Hydra.
        from mammostyle.cli.verbs import run

        with explained(), messages():
            run(verb, rest, conf)
    except (UserError, OSError) as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
