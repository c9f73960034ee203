"""From a progressive GAN's checkpoint to its Synthesiser."""

from dataclasses import dataclass
from pathlib import Path

import torch

from mammostyle.checkpoints.format import KEY, Provenance
from mammostyle.checkpoints.loading import fill, read_tensors
from mammostyle.errors import UserError
from mammostyle.models import translates
from mammostyle.models.progan import ProGANSettings
from mammostyle.models.progan.module import build_synthesiser
from mammostyle.models.progan.synthesiser import Synthesiser
from mammostyle.settings import parse

_PREFIX = "synthesiser."


@dataclass(frozen=True)
class SynthesisCheckpoint:
    """A progressive GAN's averaged generator, with the description of its run."""

    synthesiser: Synthesiser
    """On the CPU."""
    provenance: Provenance
    step: int

    @property
    def warnings(self) -> list[str]:
        """What to know before using its samples."""
        unfinished = "The model was saved before it had its full size, so its images are enlarged."
        return [] if self.synthesiser.is_grown else [unfinished]


def read_synthesiser(path: Path) -> SynthesisCheckpoint:
    """Open a checkpoint of `model=progan`."""
    content = read_tensors(path)
    provenance = _provenance(content, path)
    if provenance is None:
        raise UserError(
            f"checkpoint={path} is not from a run with model=progan. Give such a run's "
            "checkpoints/best.ckpt; a translator's images come from `mammostyle translate`."
        )
    with torch.device("meta"):
        synthesiser = build_synthesiser(parse(ProGANSettings, provenance.config["model"], "model"))
    weights = {
        name.removeprefix(_PREFIX): tensor
        for name, tensor in content.get("state_dict", {}).items()
        if name.startswith(_PREFIX)
    }
    fill(synthesiser, weights, path)
    synthesiser.requires_grad_(False).eval()
    return SynthesisCheckpoint(synthesiser, provenance, content["global_step"])


def _provenance(content: object, path: Path) -> Provenance | None:
    if not (isinstance(content, dict) and KEY in content):
        return None
    provenance = Provenance.from_entry(content, path)
    return None if translates(provenance.config["model"]["name"], path) else provenance
