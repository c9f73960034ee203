"""`mammostyle sample`"""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import Field

from mammostyle.checkpoints.synthesis import read_synthesiser
from mammostyle.cli.config import Request, anchored
from mammostyle.cli.outputs import check_unused, save_config
from mammostyle.errors import UserError
from mammostyle.inference.samples import IMAGES, LABELS, Samples
from mammostyle.settings import Seed, parse
from mammostyle.training.hardware import Hardware

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Keys:
    checkpoint: Path | None
    output_dir: Path
    count: Annotated[int, Field(ge=1, le=1_000_000)]
    view: Annotated[str, Field(min_length=1)] | None
    size: Annotated[float, Field(gt=0, le=1)] | None
    seed: Seed
    trainer: Hardware


def run(request: Request) -> None:
    keys = parse(_Keys, request.config)
    if keys.checkpoint is None:
        raise UserError("Give checkpoint=RUN/checkpoints/best.ckpt, from a run with model=progan.")
    folder = keys.output_dir
    check_unused(folder, [IMAGES, LABELS, "config.yaml"])
    checkpoint = read_synthesiser(keys.checkpoint)
    root = Path(checkpoint.provenance.config["target"]["root"])
    if folder.resolve().is_relative_to(root.resolve()):
        raise UserError(
            f"output_dir={folder} lies inside the run's target.root={root}, where samples would "
            "pass for real images. Set output_dir to a folder outside it."
        )
    synthesiser = checkpoint.synthesiser.to(keys.trainer.device)
    view = keys.view and keys.view.upper()
    conditions = synthesiser.conditions.draw(keys.count, keys.seed, view, keys.size)
    for warning in checkpoint.warnings:
        log.warning(warning)

    Samples(synthesiser, conditions, keys.seed, checkpoint.provenance.phantom).write(folder)
    save_config(anchored(request.config), folder)
    rows, columns = synthesiser.shape
    print(
        f"{keys.count:,} images of {rows}×{columns} px are in {folder.resolve()}\n"
        "A sample can copy a patient. Before sharing these, search them for copies: "
        "docs/progan.md has the two commands."
    )
