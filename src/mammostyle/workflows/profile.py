"""`profile`"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mammostyle.checkpoints.profile import FILE, LEAST_PATIENTS, UNSCALED, StoredProfile
from mammostyle.datasets.patients import identity
from mammostyle.datasets.record import Record
from mammostyle.errors import UserError
from mammostyle.models.physical.breast import FRAME_MM
from mammostyle.models.physical.survey import Survey
from mammostyle.workflows.claim import claiming
from mammostyle.workflows.inputs import Inputs, open_domain
from mammostyle.workflows.outputs import command
from mammostyle.workflows.results import Result

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SiteProfile(Result):
    """A site's statistics. It stands for its file wherever a checkpoint is taken."""

    @property
    def file(self) -> Path:
        """`profile.json`, which is all that another site needs."""
        return self.folder / FILE


@claiming("profile", [FILE])
def profile(keys: Inputs) -> SiteProfile:
    """Measure `source`, and write its profile."""
    domain = open_domain(keys, "source")
    subject = f"source.root={domain.root}"
    if (count := len(set(map(identity, domain.records)))) < LEAST_PATIENTS:
        raise UserError(
            f"{subject} has {count} patient(s). A profile of fewer than {LEAST_PATIENTS} would "
            "describe those people, not their scanner. Add patients; 20 or more are best."
        )
    stored = StoredProfile.of(survey_of(keys, domain.records), subject, LEAST_PATIENTS)
    patients = stored.profile.patients
    stored.write(file := keys.output_dir / FILE)
    return SiteProfile(
        keys.output_dir,
        [
            f"The profile of {stored.images} images of {patients} patients is {file}",
            "It holds no pixel, path or identifier. To give a folder A this site's style:",
            f"  {command('translate', f'checkpoint={file}', 'source.root=A')}",
        ],
    )


def survey_of(keys: Inputs, records: Sequence[Record], group: str = "") -> Survey:
    """Measure images of `source` at their own resolution, and say what was assumed or skipped."""
    given = keys.preprocessing("source")
    settings = replace(UNSCALED, window=given.window, mask=given.mask)
    survey = Survey.of_files(records, settings, keys.jobs)
    whose = f" of {group}" if group else ""
    for reason, count in survey.skipped.most_common():
        log.warning("%d image(s)%s not measured: %s", count, whose, reason)
    if assumed := sum(each.assumed for each in survey.images):
        log.info(
            "%d image(s)%s state no pixel spacing, and are taken to be %.0f mm long. If you know "
            "it, give source.spacing_mm.",
            *(assumed, whose, FRAME_MM),
        )
    return survey
