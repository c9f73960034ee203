"""`mammostyle VERB key=value ...`"""

import gc
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from types import ModuleType

from mammostyle.cli.console import start_logging
from mammostyle.cli.usage import VERBS, overview, usage
from mammostyle.errors import UserError

_HELP = {"-h", "--help"}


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
        start_logging()
        _run(verb, rest, conf)
    except (UserError, OSError) as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def _run(verb: str, arguments: Sequence[str], conf: Path | None) -> None:
    # Imported late: `--help` needs no Hydra, and a mistyped key should not wait for torch.
    from mammostyle.cli.config import Request

    request = Request.parse(verb, arguments, conf)
    if request.show_config:
        print(request.yaml(), end="")
    else:
        load_verb("sweep" if request.sweeper else verb).run(request)


def load_verb(verb: str) -> ModuleType:
    """Searching torch's lasting objects for garbage, again and again, is a third of start-up."""
    name = f"mammostyle.cli.{verb}"
    if name not in sys.modules:
        gc.disable()
        try:
            import_module(name)
            gc.freeze()
        finally:
            gc.enable()
    return sys.modules[name]
