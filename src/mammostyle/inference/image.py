"""Translating one mammogram in memory."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from mammostyle.errors import UserError
from mammostyle.imaging.header import read_header
from mammostyle.imaging.prepare import locate, locate_pixels
from mammostyle.inference.loading import Site, load_translator
from mammostyle.inference.trained import Pixels, TrainedTranslator, image_seed
from mammostyle.translator import Direction


def translate_image(
    checkpoint: str | os.PathLike[str] | TrainedTranslator,
    image: str | os.PathLike[str] | NDArray[Any],
    *,
    seed: int = 0,
    spacing_mm: float | None = None,
    strength: float = 1.0,
    direction: Direction = "forward",
    device: str | torch.device = "cpu",
    force: bool = False,
    source: Site | None = None,
) -> Pixels:
    """One mammogram in the target's style: `[H, W]` float32 in [0, 1], as the image lies.

    For a file, these are the pixels that `translate` writes with the same `seed`, before they are
    rounded to 16 bits.

    Args:
        checkpoint: A run's folder, a checkpoint's file, a site's profile, or what
            `load_translator` returned, whose own direction, device and source then count.
        image: A file, or `[H, W]` with bright tissue, as floats in [0, 1] or unsigned integers.
        spacing_mm: The side of a pixel, if the file does not state it.
        strength: From 0, the source's tissue, to 1, the full translation.
        force: Use a translator that validation found to shift or invert its images.
        source: With a profile, the image's own site: its profile, or a folder of its mammograms.
    """
    if not 0 <= strength <= 1:
        raise UserError(f"strength={strength} must be from 0 to 1.")
    if isinstance(checkpoint, TrainedTranslator):
        trained = checkpoint
    else:
        trained = load_translator(checkpoint, direction=direction, device=device, source=source)
    settings = trained.image_settings
    if isinstance(image, str | os.PathLike):
        header = read_header(path := Path(image).expanduser())
        trained.check_spacing(spacing_mm or header.spacing_mm)
        located = locate(path, settings, spacing_mm=spacing_mm)
        seed = image_seed(header.fingerprint, seed=seed)
    else:
        trained.check_spacing(spacing_mm)
        located = locate_pixels(_as_pixels(np.asarray(image)), settings, spacing_mm)
    trained.check_on(located, force=force)
    return trained.translate(located, seed, strength).clip(0, 1)


def _as_pixels(values: NDArray[Any]) -> Pixels:
    if values.dtype.kind == "u":
        values = values / np.iinfo(values.dtype).max
    if not (values.ndim == 2 and values.size and values.min() >= 0 and values.max() <= 1):
        raise UserError(
            f"The image is {values.dtype} of shape {values.shape}. Give [H, W], as floats in "
            "[0, 1] or as unsigned integers."
        )
    return values.astype(np.float32)
