"""The short table and the verdict that end a run."""

from collections.abc import Iterator

from rich.box import SIMPLE_HEAD
from rich.table import Column, Table
from rich.text import Text

from mammostyle.evaluation.results import Results
from mammostyle.evaluation.style import distance_names

_CONTENT = ("ssim", "psnr", "grain_ratio", "unexplained_structure", "speck_visibility")
_SETS = ("swd", "ms_ssim_within", "twin_share", "likeness_max")
_COLOURS = {"pass": "green", "fail": "red", "inconclusive": "yellow"}


def summary(results: Results) -> Iterator[Table]:
    """The main scores of each arm and the verdict, for the terminal."""
    settings, arms = results.scorecard.settings, results.scorecard.arms
    unpaired = results.scorecard.is_unpaired
    scored = settings["translated" if unpaired else "source"]
    if unpaired:
        caption = f"{scored['patches']} images against {settings['target']['patches']} real ones"
    else:
        caption = f"{scored['patches']} images of {scored['people']} people ({settings['split']})"
    table = Table(
        Column(no_wrap=True),
        *(Column(arm.replace("_", " "), overflow="fold") for arm in arms),
        title="PHANTOM RESULTS" if settings["phantom"] else None,
        caption=caption,
        box=SIMPLE_HEAD,
        padding=(0, 1, 0, 0),  # Five arms must fit 80 columns.
        pad_edge=False,
        show_edge=False,
    )
    style = [name for encoder in settings["encoders"] for name in distance_names(encoder)]
    for name in (*style, *_CONTENT, *_SETS):
        if name in arms["translated"]:
            values = [arm[name].value if name in arm else None for arm in arms.values()]
            table.add_row(name, *("-" if value is None else f"{value:.4g}" for value in values))
    yield table
    verdict = Table(box=None, show_header=False)
    above = None
    for topic, finding in results.analysis.verdict.items():
        reason = "Likewise." if finding.summary == above else finding.summary
        verdict.add_row(topic, Text(finding.outcome, _COLOURS[finding.outcome]), reason)
        above = finding.summary
    overall = results.analysis.outcome
    verdict.add_row("overall", Text(overall, f"bold {_COLOURS[overall]}"))
    yield verdict
