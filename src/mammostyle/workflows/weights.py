"""`weights`"""

import shlex
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import huggingface_hub.constants
import torch

from mammostyle.errors import UserError
from mammostyle.evaluation.downstream.classifier import load_classifier
from mammostyle.evaluation.downstream.settings import DownstreamSettings
from mammostyle.metrics import load_dists
from mammostyle.models import ResidualSettings
from mammostyle.workflows.results import Result
from mammostyle.workflows.scoring import build_encoder
from mammostyle.workflows.settings import RunSettings


@dataclass(frozen=True, kw_only=True)
class WeightsSettings(RunSettings):
    """The keys of `train`, and those of `downstream`'s classifier."""

    downstream: DownstreamSettings


def weights(settings: WeightsSettings) -> Result:
    """Fetch and load the pretrained networks of a run, of `model=residual` and of `downstream`.

    One error names all that are missing.
    """

    def encoder_file(name: str) -> Path | None:
        return build_encoder(name, settings).weights_file

    def classifier_file() -> Path | str:
        name = load_classifier(settings.downstream, settings.data.patch_size).name
        return settings.downstream.weights or f"{name}, in HF_HOME"

    teachers = [getattr(settings.model.settings, "encoder", None)]
    if settings.model.name != "residual":
        teachers.append(ResidualSettings().encoder)
    jobs: dict[str, Callable[[], Path | str | None]] = {
        name: partial(encoder_file, name) for name in [*settings.encoders, *teachers] if name
    }
    if settings.downstream.pretrained:
        jobs["downstream"] = classifier_file
    if settings.metrics.dists:
        jobs["dists"] = lambda: load_dists(settings.metrics.dists_weights).vgg.weights_file
    lines, failures = [], {}
    for name, job in jobs.items():
        try:
            lines.append(f"{name:<14}{job() or 'needs no weights'}")
        except UserError as error:
            lines.append(f"{name:<14}MISSING")
            failures[name] = str(error)

    home = Path(torch.hub.get_dir()).parent
    folders = {"TORCH_HOME": home, "HF_HOME": huggingface_hub.constants.HF_HOME}
    exports = " ".join(f"{name}={shlex.quote(str(folder))}" for name, folder in folders.items())
    lines.append("\nWithout internet, name these folders or your copies of them:\n")
    lines.append(f"export {exports} HF_HUB_OFFLINE=1")
    if failures:
        heading = f"{len(failures)} of {len(jobs)} are missing: {', '.join(failures)}."
        raise UserError("\n\n".join([heading, *failures.values(), "\n".join(lines)]))
    return Result(home, lines)
