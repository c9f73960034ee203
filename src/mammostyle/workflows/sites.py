"""`sites`"""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import pandas as pd
from rich import box
from rich.table import Table
from rich.text import Text

from mammostyle.atomic import atomic_path
from mammostyle.checkpoints.profile import LEAST_PATIENTS, StoredProfile
from mammostyle.datasets.patients import count_unidentified, identity
from mammostyle.datasets.record import Record
from mammostyle.datasets.spreadsheet import write_csv
from mammostyle.datasets.where import grouped
from mammostyle.errors import UserError
from mammostyle.evaluation.sites import TRAITS, Gap, patient_traits
from mammostyle.models.physical.survey import Survey
from mammostyle.report.sites import sites_figure
from mammostyle.workflows.claim import claiming
from mammostyle.workflows.inputs import Inputs, open_domain
from mammostyle.workflows.profile import survey_of
from mammostyle.workflows.results import Result, text_table

_TABLE, _PICTURE = "sites.csv", "sites.png"
_PAIRS_SHOWN = 20


@dataclass(frozen=True, kw_only=True)
class SitesSettings(Inputs):
    """`by` is the column that names each image's group."""

    by: str


@dataclass(frozen=True)
class Sites(Result):
    """How far apart the groups of an archive are."""

    @property
    def pairs(self) -> pd.DataFrame:
        """A row for each pair, furthest first, with the second's traits over the first's."""
        return text_table(self.folder / _TABLE, ["distance", *TRAITS])

    @property
    def picture(self) -> Path:
        """Every patient's traits, by group."""
        return self.folder / _PICTURE

    def tables(self) -> Iterable[Table]:
        table = Table("From → to", *TRAITS, "translate?", box=box.SIMPLE_HEAD, pad_edge=False)
        for pair in self.pairs.head(_PAIRS_SHOWN).to_dict("records"):
            ratios = (
                f"{pair[t]:.2f}{'*' * (t in pair['differing'])}" if pair[t] > 0 else "-"
                for t in TRAITS
            )
            table.add_row(Text(f"{pair['first']} → {pair['second']}"), *ratios, pair["translate"])
        return [table]

    def _table(self) -> pd.DataFrame:
        return self.pairs


@claiming("sites", [_TABLE])
def sites(keys: SitesSettings) -> Sites:
    """Measure each group of `source`, compare every pair, and write each group's profile."""
    records, folder = open_domain(keys, "source").records, keys.output_dir
    groups = grouped(records, keys.by)
    counts = {name: len(set(map(identity, own))) for name, own in groups.items()}
    names = [name for name in groups if name and counts[name] >= LEAST_PATIENTS]
    _check_enough(names, counts, keys.by)
    surveys = {name: survey_of(keys, groups[name], name) for name in names}
    counts |= {name: len(survey.patients) for name, survey in surveys.items()}
    surveys = {name: surveys[name] for name in names if counts[name] >= LEAST_PATIENTS}
    _check_enough(list(surveys), counts, keys.by)

    traits = {name: patient_traits(survey) for name, survey in surveys.items()}
    gaps = {(a, b): Gap.between(traits[a], traits[b]) for a, b in combinations(traits, 2)}
    for number, (name, survey) in enumerate(surveys.items(), 1):
        stem = re.sub(r"\W+", "_", name)[:40]
        StoredProfile.of(survey, name).write(folder / f"profile_{number}_{stem}.json")
    with atomic_path(folder / _PICTURE) as draft:
        sites_figure(traits).savefig(draft, format="png", dpi=120)
    rows = [
        {"first": a, "second": b, "translate": gap.worth, "distance": round(gap.distance, 3)}
        | {trait: None if math.isnan(x) else round(x, 4) for trait, x in gap.ratios.items()}
        | {"differing": " ".join(gap.differing)}
        for (a, b), gap in sorted(gaps.items(), key=lambda item: -item[1].distance)
    ]
    write_csv(folder / _TABLE, rows, list(rows[0]))

    worth = sum(gap.worth == "yes" for gap in gaps.values())
    left_out = {name: count for name, count in counts.items() if name not in surveys}
    lines = [
        "Figures are the second group's over the first's; * is beyond chance and density.",
        f"Translating is worth it for {worth} of {len(gaps)} pair(s).",
        *[f"Left out, with these numbers of patients: {_listed(left_out)}"] * bool(left_out),
        *_doubts(records, surveys.values()),
        f"{_TABLE}, {_PICTURE} and each group's profile are in {folder}",
    ]
    return Sites(folder, lines)


def _check_enough(names: Sequence[str], counts: Mapping[str, int], by: str) -> None:
    if len(names) < 2:
        raise UserError(
            f"by={by} gives {len(names)} group(s) with at least {LEAST_PATIENTS} patients whose "
            f"images can be measured, and two are needed. Patients: {_listed(counts)}. Name "
            "another column of labels.csv, or by=folder for a subfolder for each site."
        )


def _listed(counts: Mapping[str, int]) -> str:
    shown = [f"{name or 'not stated'} ({count})" for name, count in counts.items()]
    return ", ".join(shown[:12]) + ", …" * (len(shown) > 12)


def _doubts(records: Sequence[Record], surveys: Iterable[Survey]) -> list[str]:
    assumed = {each.assumed for survey in surveys for each in survey.images}
    found = {
        "Images without a patient id count as a patient each, which understates chance.": (
            count_unidentified(records)
        ),
        "Only some images state a spacing, so a wrong scale may pass for style.": len(assumed) > 1,
        "These are phantoms.": any(record.phantom for record in records),
    }
    return [doubt for doubt, applies in found.items() if applies]
