"""Results without pictures or identifiers. What is not known to be harmless is left out."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from mammostyle.evaluation.results import Results

_SETTINGS = (
    *(
        *("mammostyle", "torch", "commit"),
        "scoring",
        "phantom",
        "seed",
        "step",
        "training",
        "direction",
        "split",
        "split_seed",
    ),
    *("data_range", "metrics", "encoders", "sets", "undefined"),
)
_DOMAIN = ("layout", "preprocessing", "patches", "people")
_PUBLIC_DATASETS = ("vdm", "cmmd", "cbis")
_EXPERIMENTS = ("demo", "small", "paper")
_STANDARD_VALUES = {
    "density": r"[a-d1-4]",
    "patient": "known",
    "view": r"cc|mlo|ml|lm|lmo|xccl|xccm",
    "label": r"benign|malignant|normal|bi-rads [0-6][abc]?|[01]",
}


def anonymous(results: Results) -> Results:
    """A copy of `results` that can be shared."""
    aliases: dict[str, dict[str, str]] = {}

    def alias(trait: str, value: str) -> str:
        """A scanner's name can tell the site, and any cell of a user's table can hold anything."""
        if re.fullmatch(f"unknown|{_STANDARD_VALUES.get(trait, '')}", value, re.IGNORECASE):
            return value
        known = aliases.setdefault(trait, {})
        return known.setdefault(value, f"{trait} #{len(known) + 1}")

    analysis = results.analysis
    groups = [replace(group, value=alias(group.by, group.value)) for group in analysis.groups]
    cohorts = [
        replace(
            cohort,
            counts={
                trait: {alias(trait, value): count for value, count in counts.items()}
                for trait, counts in cohort.counts.items()
            },
        )
        for cohort in analysis.cohorts
    ]
    return Results(
        replace(results.scorecard, settings=_settings(results.scorecard.settings)),
        replace(analysis, groups=groups, cohorts=cohorts, examples=[]),
        results.per_image.select_dtypes("number"),
        pictures=[],
    )


def _settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    kept = {key: value for key, value in settings.items() if key in _SETTINGS}
    # Only a checkpoint has a step. Another tool's name is its folder's, or the user's own words.
    if "step" in settings:
        kept["model"] = settings["model"]
    if settings.get("experiment") in _EXPERIMENTS:
        kept["experiment"] = settings["experiment"]
    for role in ("source", "translated", "target", "real", "trained_on"):
        if role in settings:
            kept[role] = {key: value for key, value in settings[role].items() if key in _DOMAIN}
            if kept[role].get("layout") in _PUBLIC_DATASETS:
                kept[role]["name"] = kept[role]["layout"]
    return kept
