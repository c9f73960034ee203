"""Make one scanner's mammograms look like another's, and see whether to trust the result."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mammostyle.errors import UserError
    from mammostyle.imaging.read import read_mammogram
    from mammostyle.inference.trained import load_translator
    from mammostyle.translator import Translator

__all__ = ["Translator", "UserError", "load_translator", "read_mammogram"]

# Importing torch takes seconds, which neither `--help` nor reading an image should pay.
_MODULES = {
    "Translator": "translator",
    "UserError": "errors",
    "load_translator": "inference.trained",
    "read_mammogram": "imaging.read",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
