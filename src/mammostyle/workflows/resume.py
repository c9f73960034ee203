"""Whether a command may carry on with what is already in its `output_dir`."""

import json
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from mammostyle.atomic import atomic_path
from mammostyle.checkpoints.format import Provenance
from mammostyle.checkpoints.loading import read_tensors
from mammostyle.errors import UserError
from mammostyle.settings import plain
from mammostyle.workflows.differences import SCHEDULE, decisive, refuse_differences
from mammostyle.workflows.inputs import Parts
from mammostyle.workflows.scoring import PUBLISHED
from mammostyle.workflows.settings import RunSettings

_RESULTS = (*PUBLISHED, "validation.json")


@dataclass(frozen=True)
class FormerRun:
    """The run whose `last.ckpt` lies in `folder`."""

    folder: Path
    provenance: Provenance
    step: int
    samples: str

    @classmethod
    def find(cls, folder: Path) -> "FormerRun | None":
        last = folder / "checkpoints" / "last.ckpt"
        if not last.exists():
            if found := [name for name in _RESULTS if (folder / name).exists()]:
                raise UserError(
                    f"output_dir={folder} already holds {found[0]}, which is never overwritten, "
                    "and no checkpoints/last.ckpt to carry on from. Name another folder."
                )
            return None
        content = read_tensors(last, "meta")
        try:
            samples = content["callbacks"]["LastCheckpoint"]["samples"]
        except (LookupError, TypeError):
            raise UserError(f"{last} is not from `train`. Name another output_dir.") from None
        return cls(folder, Provenance.from_entry(content, last), content["global_step"], samples)

    def check(self, settings: RunSettings, pending: bool = False) -> None:
        """Refuse settings that would change the results. If `pending`, no image is indexed yet."""
        config = plain(settings)
        # Older runs also stored the keys that a user had added for her own interpolations.
        then = decisive({k: v for k, v in self.provenance.config.items() if k in config})
        now = decisive(config)
        for key in set(SCHEDULE).intersection(then, now):
            if (pending and key == "trainer.max_steps") or now[key] > then[key]:
                now[key] = then[key]
        if pending and now["data.long_side"]:  # The images decide which of the two applies.
            now["data.spacing_mm"] = then["data.spacing_mm"]
        refuse_differences(then, now, f"output_dir={self.folder} holds a run")

    def check_samples(self, samples: str, domains: Mapping[str, Parts]) -> None:
        """Refuse other images. Format 1 cut its patches by another mask, so only files count."""
        known = self.provenance.split
        if samples != self.samples and not (self.provenance.format == 1 and known.fits(domains)):
            raise UserError(
                f"The images, or the encoders' weights, have changed since the run in "
                f"output_dir={self.folder} began. Restore them, or name another output_dir."
            )

    def check_scored(self, scored: str) -> None:
        """Refuse to present the scores of other test images or labels as those of today's."""
        file = self.folder / "validation.json"
        if file.exists() and json.loads(file.read_bytes()).get("scored", scored) != scored:
            raise UserError(
                f"The images or their labels have changed since the run in output_dir="
                f"{self.folder} was scored. Score it again with `evaluate`, or name another "
                "output_dir."
            )

    def is_finished(self, *, tested: bool) -> bool:
        return (self.folder / ("scores.json" if tested else "validation.json")).exists()

    def set_aside(self) -> None:
        """Keep a finished run whole, in a subfolder, before a longer schedule carries on."""
        archive = self.folder / f"finished_at_step_{self.step}"
        # validation.json marks a finished run and goes last, so an interrupted move is repeated.
        results = [self.folder / name for name in _RESULTS]
        if not archive.exists():
            with atomic_path(archive) as draft:
                shutil.copytree(self.folder / "checkpoints", draft / "checkpoints")
                for file in (*results, self.folder / "config.yaml", self.folder / "metrics.csv"):
                    if file.exists():
                        shutil.copy2(file, draft)
        for file in results:
            file.unlink(missing_ok=True)
