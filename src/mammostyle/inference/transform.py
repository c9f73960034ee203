"""Translation as an augmentation in the user's own training loop."""

import os
from collections.abc import Sequence
from dataclasses import astuple
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mammostyle.checkpoints.loading import checkpoint_file
from mammostyle.checkpoints.profile import StoredProfile, is_profile
from mammostyle.errors import UserError
from mammostyle.imaging.intensity import IntensityRange
from mammostyle.imaging.prepare import locate_pixels
from mammostyle.inference.containers import map_images
from mammostyle.inference.loading import Site, load_translator
from mammostyle.inference.trained import TrainedTranslator
from mammostyle.models.physical import Profile
from mammostyle.networks.encoders.base import check_images
from mammostyle.translator import Translator

# The mean distance of the sorted values from a straight line. A mammogram's air puts it over 0.15.
_EQUALISED_WITHIN = 0.08


class RandomTranslation:
    """Translate each image with probability `p`, and move it `strength` of the way there.

    Takes a tensor, a NumPy array or a PIL image, as floats in [0, 1] or unsigned integers, with one
    channel or three equal ones; or a batch of them; or a pair or dictionary that holds one, first
    or under `image`, `img` or `pixel_values`. It returns the same kind, and leaves masks, boxes and
    labels alone. Choices and noise come from torch's global generator, which a DataLoader seeds
    anew for each worker and epoch.

    Args:
        translator: A run's folder or checkpoint, what `load_translator` returns, or any Translator.
            Or a list of sites' profiles: each image then draws a style from among and between them.
        strength: From 0 to 1, or a range from which each image draws its own.
        prepared: False for ordinary mammograms, which are translated as `mammostyle translate`
            would; True for patches that are prepared as in training. By default a path takes
            mammograms, and a loaded translator takes as patches what is no larger than its own.
        spacing_mm: The mammograms' pixel spacing, which a model trained at a spacing needs.
        force: Use a translator that validation found to shift or invert its images.
        source: With profiles, the site of the images: its profile, or a folder of its mammograms.
        beyond: How far a draw may lie past a profile, as a share of its distance from their middle.
    """

    def __init__(
        self,
        translator: Translator | str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
        p: float = 0.5,
        strength: float | tuple[float, float] = 1.0,
        *,
        prepared: bool | None = None,
        spacing_mm: float | None = None,
        force: bool = False,
        source: Site | None = None,
        beyond: float = 0.25,
    ) -> None:
        ends = tuple(strength) if isinstance(strength, tuple | list) else (strength, strength)
        if not (0 <= p <= 1 and len(ends) == 2 and 0 <= ends[0] <= ends[1] <= 1):
            raise UserError(
                f"RandomTranslation: p={p} and strength={strength} must be from 0 to 1, and a "
                "range is given as (low, high)."
            )
        if not 0 <= beyond <= 1:
            raise UserError(f"RandomTranslation: beyond={beyond} must be from 0 to 1.")
        self.sites: list[StoredProfile] = []
        if isinstance(translator, Sequence) and not isinstance(translator, str):
            self.sites, translator = _read_profiles(translator), translator[0]
        if isinstance(translator, str | os.PathLike):
            translator, prepared = load_translator(translator, source=source), bool(prepared)
        elif source is not None:
            raise UserError("source= goes with a profile's path. Give it to `load_translator`.")
        elif not isinstance(translator, TrainedTranslator):
            translator = TrainedTranslator(translator)
        self.translator = translator
        self.p = p
        self.strength = ends[0], ends[1]
        self.prepared = prepared
        self.spacing_mm = spacing_mm
        self.force = force
        self.beyond = beyond
        self._checked = False
        if prepared is False:
            self._check_takes_mammograms()

    def __call__(self, *sample: Any) -> Any:
        return map_images(self._translate, sample[0] if len(sample) == 1 else sample)

    def _translate(self, images: Tensor) -> Tensor:
        check_images(images, "The images to translate")
        if not (prepared := self._are_prepared(images)):
            self._check_takes_mammograms()
        chosen = (torch.rand(len(images)) < self.p).to(images.device)
        result = images.clone()
        if count := int(chosen.sum()):
            seeds, picked = torch.randint(2**31, (count,)).tolist(), images[chosen]
            strengths = torch.empty(count, 1, 1, 1).uniform_(*self.strength)
            if prepared:
                translated = self._patches(picked, seeds)
                result[chosen] = picked.lerp(translated, strengths.to(picked))
            else:
                each = map(self._mammogram, picked, seeds, strengths.flatten().tolist())
                result[chosen] = torch.stack(list(each))
        return result

    def _are_prepared(self, images: Tensor) -> bool:
        settings = self.translator.preprocessing
        if self.prepared is not None:
            return self.prepared
        if settings is None or max(images.shape[2:]) <= settings.patch_size:
            return True
        return settings.equalise and _are_equalised(images)

    def _check_takes_mammograms(self) -> None:
        self.translator.check_spacing(self.spacing_mm)
        if not self.force:
            self.translator.check_sound("force=True")

    def _drawn(self, seed: int) -> TrainedTranslator:
        """Among several sites, each seed has a style of its own."""
        if (count := len(self.sites)) < 2:
            return self.translator
        # Under 1, the concentration keeps the draws of many sites from crowding in the middle.
        shares = np.random.default_rng(seed).dirichlet([2 / count] * count)
        weights = shares + self.beyond * (shares - 1 / count)
        target = Profile.mixed([each.profile for each in self.sites], weights)
        levels = shares @ [astuple(each.levels) for each in self.sites]
        return self.translator.towards(target, IntensityRange(*levels))

    def _patches(self, images: Tensor, seeds: Sequence[int]) -> Tensor:
        if len(self.sites) < 2:
            return self.translator(images, seeds=seeds)
        pairs = zip(images[:, None], seeds, strict=True)
        return torch.cat([self._drawn(seed)(image, seeds=[seed]) for image, seed in pairs])

    def _mammogram(self, image: Tensor, seed: int, strength: float) -> Tensor:
        pixels = image[0].detach().float().cpu().numpy()
        located = locate_pixels(pixels, self.translator.image_settings, self.spacing_mm)
        if not self._checked:
            self.translator.check_on(located, force=self.force)
            self._checked = True
        translated = self._drawn(seed).translate(located, seed, strength)
        return torch.from_numpy(translated).clamp(0, 1).to(image)[None]


def _read_profiles(paths: Sequence[str | os.PathLike[str]]) -> list[StoredProfile]:
    files = [checkpoint_file(each) for each in paths if isinstance(each, str | os.PathLike)]
    if not (files and len(files) == len(paths) and all(map(is_profile, files))):
        raise UserError("RandomTranslation takes a list only of the paths of sites' profiles.")
    return [StoredProfile.read(file) for file in files]


def _are_equalised(images: Tensor) -> bool:
    ranked = images.flatten(1).sort().values
    line = torch.linspace(0, 1, ranked.shape[1], device=images.device)
    return bool((ranked - line).abs().mean() < _EQUALISED_WITHIN)
