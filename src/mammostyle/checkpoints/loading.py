"""From a checkpoint to a Translator."""

from pathlib import Path
from typing import get_args

import torch

from mammostyle.checkpoints.format import Checkpoint, read_checkpoint
from mammostyle.errors import UserError
from mammostyle.models import build_model
from mammostyle.models.network_translator import NetworkTranslator
from mammostyle.translator import Direction


def load_translator(
    path: str | Path, *, direction: Direction = "forward", device: str | torch.device = "cpu"
) -> NetworkTranslator:
    """The Translator in a checkpoint. It expects images prepared as its run prepared them."""
    return restore_translator(read_checkpoint(Path(path).expanduser()), direction).to(device)


def restore_translator(checkpoint: Checkpoint, direction: Direction) -> NetworkTranslator:
    if direction not in get_args(Direction):
        raise UserError(f"direction={direction!r} is neither 'forward' nor 'backward'.")
    # On the meta device, building costs no memory and draws no random numbers.
    with torch.device("meta"):
        model = build_model(checkpoint.provenance.config["model"])
    model.load_state_dict(checkpoint.weights, assign=True)
    return model.translator(direction).requires_grad_(False).eval()
