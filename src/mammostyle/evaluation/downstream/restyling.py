"""Labelled patches in another style."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from mammostyle.datasets.record import Record
from mammostyle.digest import derive_seed
from mammostyle.evaluation.downstream.cases import Patches, as_images
from mammostyle.imaging.intensity import IntensityRange
from mammostyle.imaging.prepare import Located, Preprocessing, locate
from mammostyle.inference.trained import Pixels, TrainedTranslator, image_seed
from mammostyle.patches.draw import WHITE
from mammostyle.patches.labelled import Cutting, LabelledPatch
from mammostyle.progress import progress
from mammostyle.translator import Translator

_PIXELS_PER_BATCH = 2**18


def located(record: Record, settings: Preprocessing) -> Located:
    """The record's image, with its breast found."""
    return locate(record.path, settings, side=record.side, spacing_mm=record.spacing_mm)


def written(trained: TrainedTranslator, record: Record, image: Located, variant: int = 1) -> Pixels:
    """The whole image that `translate` writes for `record`. Variants count from 1."""
    return trained.translate(image, image_seed(record.fingerprint, variant)).clip(0, 1)


def translated(
    patches: Patches, trained: TrainedTranslator, cutting: Cutting, variants: int = 1
) -> list[Patches]:
    """For each variant, the patches cut again from the images that `translate` writes.

    Those images are normalised by their own grey levels, as any other file would be.
    """
    settings, numbers = cutting.preprocessing, range(1, variants + 1)
    if settings.equalise:  # Then `translate` writes patches.
        places = [(each.record.fingerprint, each.window) for each in patches]
        return [restyled(patches, trained, [derive_seed(n, at) for at in places]) for n in numbers]
    copies: list[list[LabelledPatch]] = [[] for _ in numbers]
    alike = replace(trained, preprocessing=settings).image_settings == trained.image_settings
    images = [(record, list(own)) for record, own in groupby(patches, lambda each: each.record)]
    for record, own in progress(images, "Translating"):
        theirs = located(record, trained.image_settings)
        ours = theirs.framed(settings) if alike else located(record, settings)
        for number, copy in zip(numbers, copies, strict=True):
            pixels = written(trained, record, theirs, number)
            levels = IntensityRange.measure(pixels, ours.breast, settings.normalise)
            image = replace(ours, as_read=pixels, intensity_range=levels).whole
            copy += [replace(each, pixels=cutting.pixels(image, each.window)) for each in own]
    return list(copies)


def restyled(patches: Patches, translator: Translator, seeds: Sequence[int] = ()) -> Patches:
    """Each patch translated on its own, with the background as it was."""
    size, copies = max(1, _PIXELS_PER_BATCH // patches[0].pixels.size), []
    for start in progress(range(0, len(patches), size), "Restyling"):
        batch = patches[start : start + size]
        images = translator(as_images(batch), seeds=seeds[start : start + size] or None)
        for patch, image in zip(batch, images[:, 0].numpy(), strict=True):
            pixels = np.where(patch.tissue, np.rint(image * WHITE), patch.pixels)
            copies.append(replace(patch, pixels=pixels.astype(np.uint16)))
    return copies
