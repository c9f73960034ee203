"""Whether a command may carry on with what is already in its `output_dir`."""

import shutil
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from mammostyle.atomic import atomic_path
from mammostyle.checkpoints.format import Provenance
from mammostyle.checkpoints.loading import read_tensors
from mammostyle.cli.config import Config, flatten
from mammostyle.cli.outputs import check_unused
from mammostyle.cli.overrides import is_path
from mammostyle.errors import UserError

# Keys that change no weight and no score. Paths may change too, since the patches are compared.
_FREE = (
    "workers",
    "test",
    "logger.*",
    "report.*",
    "data.num_workers",
    "metrics.batch_size",
    "trainer.log_every_n_steps",
    "trainer.checkpoint_minutes",
)
_MAY_GROW = ("trainer.max_steps", "model.epochs")
_RESULTS = ("per_image.csv", "analysis.json", "examples.npz", "report.html", "validation.json")


@dataclass(frozen=True)
class FormerRun:
    folder: Path
    provenance: Provenance
    step: int
    samples: str

    @classmethod
    def find(cls, folder: Path) -> "FormerRun | None":
        last = folder / "checkpoints" / "last.ckpt"
        check_unused(folder, [] if last.exists() else ["scores.json", "validation.json"])
        if not last.exists():
            return None
        content = read_tensors(last)
        samples = content["callbacks"]["LastCheckpoint"]["samples"]
        return cls(folder, Provenance.from_entry(content, last), content["global_step"], samples)

    def check(self, config: Config, pending: bool = False) -> None:
        """Refuse settings that would change the results. `pending` steps are not yet counted."""
        then, now = dict(flatten(self.provenance.config)), dict(flatten(config))
        differences = [
            f"  {key}: was {then.get(key)}, now {now.get(key)}"
            for key in then | now
            if then.get(key) != now.get(key)
            and not (is_path(key) or any(fnmatch(key, pattern) for pattern in _FREE))
            and not (key == "trainer.max_steps" and pending)
            and not (key in _MAY_GROW and now[key] > then[key])
        ]
        if differences:
            raise UserError(
                "\n".join(
                    [f"output_dir={self.folder} holds a run with other settings:", *differences]
                )
                + "\nRestore them to carry on, or name another output_dir."
            )

    def check_samples(self, samples: str) -> None:
        if samples != self.samples:
            raise UserError(
                f"The images, or the encoders' weights, have changed since the run in "
                f"output_dir={self.folder} began. Restore them, or name another output_dir."
            )

    def is_finished(self, *, tested: bool) -> bool:
        return (self.folder / ("scores.json" if tested else "validation.json")).exists()

    def set_aside(self) -> None:
        """Keep a finished run whole, in a subfolder, before a longer schedule carries on from it."""
        archive = self.folder / f"finished_at_step_{self.step}"
        # validation.json marks a finished run and goes last, so an interrupted move is repeated.
        results = [self.folder / name for name in ("scores.json", *_RESULTS)]
        if not archive.exists():
            with atomic_path(archive) as draft:
                shutil.copytree(self.folder / "checkpoints", draft / "checkpoints")
                for file in (*results, self.folder / "config.yaml", self.folder / "metrics.csv"):
                    if file.exists():
                        shutil.copy2(file, draft)
        for file in results:
            file.unlink(missing_ok=True)
