"""The tables of `report.html`, as plain text for the template to escape."""

from collections.abc import Iterator, Mapping, Sequence

from mammostyle.evaluation.results import Analysis, Cohort, Results
from mammostyle.evaluation.scorecard import Score, Scorecard
from mammostyle.report import glossary
from mammostyle.report.glossary import ARMS, Term, number
from mammostyle.report.rendering import Cell, Table
from mammostyle.report.set_glossary import set_terms

_LESION_KINDS = {
    "mass": "Planted mass",
    "calcifications": "Planted calcifications",
    "line": "Planted line",
    "annotated": "Annotated lesions",
}
_TITLES = {
    "Look": "Does it look like the target?",
    "Tissue": "Is the tissue intact?",
    "Lesions": "Do lesions come through?",
    "Retention": "Raw contrast of lesions",
}
_STUDIES = {
    "kid_by_subset_size": "Kernel distance by subset size",
    "fid_by_precision": "Fréchet distance by precision",
}


def score_cell(score: Score | None) -> Cell:
    """Empty if the score does not apply, and `n/a` if it does but is undefined."""
    if score is None:
        return Cell()
    if score.value is None or score.low is None or score.high is None:
        return Cell(number(score.value))
    return Cell(number(score.value), f"{number(score.low)} to {number(score.high)}")


def arm_tables(scorecard: Scorecard) -> dict[str, Table]:
    """A table of the arms' scores for each topic."""
    encoders = scorecard.settings["encoders"]
    of_sets = set_terms(scorecard.arms["translated"])
    known = glossary.all_terms(encoders) | of_sets
    topics = {
        "Look": glossary.APPEARANCE,
        "Tissue": glossary.FIDELITY,
        "Lesions": glossary.LESIONS,
        "Style": glossary.style_terms(encoders),
        "Content": glossary.CONTENT,
        "Retention": glossary.RETENTION,
        "Registration": glossary.REGISTRATION,
        "Sets": of_sets,
        "Other": {name: Term(name) for name in scorecard.arms["translated"] if name not in known},
    }
    return {t: arm_table(_TITLES.get(t, t), terms, scorecard) for t, terms in topics.items()}


def arm_table(title: str, terms: Mapping[str, Term], scorecard: Scorecard) -> Table:
    """A row for each of `terms` that was scored, and a column for each arm."""
    arms = {arm: scores for arm, scores in scorecard.arms.items() if terms.keys() & scores.keys()}
    rows = []
    for name, term in terms.items():
        if name in scorecard.arms["translated"]:
            cells = [_arm_cell(name, scores) for scores in arms.values()]
            remark = ""
            if Cell(number(None)) in cells:
                remark = scorecard.settings["undefined"].get(name, "Undefined for these images.")
            rows.append([Cell(term.label, term.explanation, remark), *cells])
    labels = glossary.SET_ARMS if scorecard.is_unpaired else ARMS
    return Table(title, ["Score", *(labels.get(arm, arm) for arm in arms)], rows)


def _arm_cell(name: str, scores: Mapping[str, Score]) -> Cell:
    # JSON has no infinity, so the PSNR of a set of unchanged images is saved as null.
    unchanged = scores.get("identical_share", Score(None)).value == 1
    measured = name == "psnr" or scores.get("ssim_cropped", Score(None)).value is not None
    if name.startswith("psnr") and unchanged and measured and scores[name].value is None:
        return Cell("∞", "all unchanged")
    return score_cell(scores.get(name))


def differences(results: Results) -> Table:
    """The translated arm's scores less each other arm's, paired by patient."""
    others = results.analysis.differences
    rows = []
    for name, term in glossary.all_terms(results.scorecard.settings["encoders"]).items():
        scores = [arm.get(name) for arm in others.values()]
        if any(each and each.value is not None for each in scores) and not name.endswith("_std"):
            rows.append([Cell(term.label, term.direction), *map(score_cell, scores)])
    heading = [f"Less {ARMS.get(arm, arm).lower()}" for arm in others]
    return Table("Paired differences", ["Translated", *heading], rows)


def lesions(analysis: Analysis) -> Table:
    """The contrast that lesions keep, by kind and size."""
    rows = [
        [
            Cell(_LESION_KINDS.get(group.kind, group.kind)),
            Cell("" if group.size_px is None else str(group.size_px)),
            Cell(f"{group.count:,}"),
            score_cell(group.median),
            score_cell(group.p5),
        ]
        for group in analysis.lesions
    ]
    heading = ["Kind", "Width, px", "Lesions", "Median", "5th percentile"]
    return Table("Contrast kept, by size", heading, rows)


def subgroups(results: Results) -> Table:
    """The translated arm's scores in each subgroup."""
    groups = results.analysis.groups
    terms = glossary.all_terms(results.scorecard.settings["encoders"])
    names = list(dict.fromkeys(name for group in groups for name in group.scores))
    rows = [
        [
            Cell(f"{group.by.capitalize()}: {group.value}"),
            Cell(f"{group.people:,}"),
            Cell(f"{group.images:,}"),
            *(score_cell(group.scores.get(name)) for name in names),
        ]
        for group in groups
    ]
    labels = [terms.get(name, Term(name)).label for name in names]
    return Table("Translated images, by subgroup", ["Group", "People", "Scored", *labels], rows)


def cohort(cohorts: Sequence[Cohort]) -> Table:
    """The patients and images of each cohort, counted by trait."""
    if not cohorts:
        return Table("Cohort", [], [])
    rows = [
        [Cell("People"), *(Cell(f"{each.people:,}") for each in cohorts)],
        [Cell("Images"), *(Cell(f"{each.images:,}") for each in cohorts)],
    ]
    for trait in cohorts[0].counts:
        values = sorted({value for each in cohorts for value in each.counts[trait]})
        for value in values if values != (["known"] if trait == "patient" else ["unknown"]) else []:
            counts = [(each.counts[trait].get(value), each.images) for each in cohorts]
            cells = [Cell(f"{n:,} ({n / total:.0%})") if n else Cell() for n, total in counts]
            rows.append([Cell(f"{trait.capitalize()}: {value}"), *cells])
    heading = [f"{c.domain.capitalize()}, {c.split}".removesuffix(", given") for c in cohorts]
    heading = [each.replace("_", " ") for each in heading]
    return Table("Cohort", ["", *heading], rows)


def side_studies(analysis: Analysis) -> Iterator[Table]:
    """A table for each side study that was run."""
    for study, rows in analysis.side_studies.items():
        if rows:
            heading = [name.replace("_", " ").capitalize() for name in rows[0]]
            cells = [[Cell(_measurement(*item)) for item in row.items()] for row in rows]
            yield Table(_STUDIES.get(study, study), heading, cells)


def _measurement(name: str, value: str | float | None) -> str:
    if isinstance(value, str | int):
        return str(value)
    # The two precisions agree in their first digits.
    return f"{value:.9g}" if name == "value" and value is not None else number(value)
