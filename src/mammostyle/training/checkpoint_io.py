"""How checkpoints reach the disk."""

import os
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch.plugins.io import TorchCheckpointIO

from mammostyle.atomic import atomic_path
from mammostyle.checkpoints.format import Provenance
from mammostyle.errors import UserError


class AtomicCheckpointIO(TorchCheckpointIO):
    """Adds the provenance, and writes beside the destination.

    Lightning's own stages the file in the temporary folder, from which a move is not atomic.
    """

    def __init__(self, provenance: Provenance) -> None:
        super().__init__()
        self.provenance = provenance

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: str | os.PathLike[str], storage_options: Any = None
    ) -> None:
        try:
            with atomic_path(Path(path)) as draft:
                torch.save(checkpoint | self.provenance.entry(), draft)
        except (OSError, RuntimeError) as error:  # torch reports a full disk as a RuntimeError.
            raise UserError(
                f"{path} could not be written ({error}); the disk may be full. Any earlier "
                "checkpoint is intact."
            ) from None
