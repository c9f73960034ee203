"""Protects users' words from Hydra's grammar, and answers likely slips."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches
from fnmatch import fnmatch
from pathlib import Path

from hydra.core.override_parser.types import Quote, QuotedString

from mammostyle.errors import UserError

_PATH_KEYS = ("*_dir", "survey_file", "phantoms.dir", "checkpoint", "*.root", "*weights", "runs")


def is_path(key: str) -> bool:
    return ".where." not in key and any(fnmatch(key, pattern) for pattern in _PATH_KEYS)


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def protect(override: str, *, sweeping: bool = False) -> str:
    """Quote paths, filters and patterns: Hydra rejects `A (2021)` and reads `2021_01` as 202101."""
    written_key, separator, value = override.partition("=")
    key = key_of(override)
    if override.startswith("~"):
        raise UserError(f"{override}: keys cannot be removed. Give {key} another value.")
    if not separator:
        raise UserError(f"{override!r} is not key=value. Put a path with spaces in quotes.")
    is_filter = fnmatch(key, "*.where") or fnmatch(key, "*.where.*")
    if is_filter:
        # Its keys are the user's own columns, which no config can list.
        written_key = f"++{key}"
    if value == "null" or (len(value) > 1 and value[0] == value[-1] and value[0] in "'\""):
        return f"{written_key}={value}"
    if sweeping and key.endswith(".root") and "," in value:
        value = ",".join(protect(f"{key}={each}").partition("=")[2] for each in value.split(","))
    elif is_path(key):
        if not value:
            raise UserError(f"{key} is empty. Give a path.")
        value = quote(str(Path(value).expanduser()) if value.startswith("~/") else value)
    elif key.endswith((".factory", ".name", ".person_pattern")):
        value = quote(value)
    elif is_filter and value.startswith("["):
        items = (item.strip(" '\"") for item in value.strip("[]").split(","))
        value = f"[{','.join(map(quote, items))}]"
    elif is_filter and not value.startswith("{"):
        value = quote(value)
    return f"{written_key}={value}"


def quote(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def check_choice(key: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise UserError(
            f"{key}={value} is unknown.{suggest(value, choices, f'{key}=')} "
            f"Choose from: {', '.join(sorted(choices))}."
        )


def suggest(word: str, choices: Iterable[str], prefix: str = "") -> str:
    close = get_close_matches(word, list(choices), n=1)
    return f" Did you mean {prefix}{close[0]}?" if close else ""
