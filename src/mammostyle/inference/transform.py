"""Translation as an augmentation in the user's own training loop."""

import os
from typing import Any

import torch
from torch import Tensor

from mammostyle.errors import UserError
from mammostyle.imaging.prepare import locate_pixels
from mammostyle.inference.containers import map_images
from mammostyle.inference.loading import load_translator
from mammostyle.inference.trained import TrainedTranslator
from mammostyle.networks.encoders.base import check_images
from mammostyle.translator import Translator

# The mean distance of the sorted values from a straight line. A mammogram's air puts it over 0.15.
_EQUALISED_WITHIN = 0.08


class RandomTranslation:
    """Translate each image with probability `p`, and move it `strength` of the way there.

    Takes a tensor, a NumPy array or a PIL image, as floats in [0, 1] or unsigned integers, with one
    channel or three equal ones; or a batch of them; or a pair or dictionary that holds one. It
    returns the same kind, and leaves masks, boxes and labels alone. Choices and noise come from
    torch's global generator, which a DataLoader seeds anew for each worker and epoch.

    Args:
        translator: A run's folder or checkpoint, what `load_translator` returns, or any Translator.
        strength: From 0 to 1, or a range from which each image draws its own.
        prepared: False for ordinary mammograms, which are translated as `mammostyle translate`
            would; True for patches that are prepared as in training. By default a path takes
            mammograms, and a loaded translator takes as patches what is no larger than its own.
        spacing_mm: The mammograms' pixel spacing, which a model trained at a spacing needs.
        force: Use a translator that validation found to shift or invert its images.
    """

    def __init__(
        self,
        translator: Translator | str | os.PathLike[str],
        p: float = 0.5,
        strength: float | tuple[float, float] = 1.0,
        *,
        prepared: bool | None = None,
        spacing_mm: float | None = None,
        force: bool = False,
    ) -> None:
        ends = tuple(strength) if isinstance(strength, tuple | list) else (strength, strength)
        if not (0 <= p <= 1 and len(ends) == 2 and 0 <= ends[0] <= ends[1] <= 1):
            raise UserError(
                f"RandomTranslation: p={p} and strength={strength} must be from 0 to 1, and a "
                "range is given as (low, high)."
            )
        if isinstance(translator, str | os.PathLike):
            translator, prepared = load_translator(translator), bool(prepared)
        elif not isinstance(translator, TrainedTranslator):
            translator = TrainedTranslator(translator)
        self.translator = translator
        self.p = p
        self.strength = ends[0], ends[1]
        self.prepared = prepared
        self.spacing_mm = spacing_mm
        self.force = force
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
                translated = self.translator(picked, seeds=seeds)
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

    def _mammogram(self, image: Tensor, seed: int, strength: float) -> Tensor:
        pixels = image[0].detach().float().cpu().numpy()
        located = locate_pixels(pixels, self.translator.image_settings, self.spacing_mm)
        if not self._checked:
            self.translator.check_on(located, force=self.force)
            self._checked = True
        translated = self.translator.translate(located, seed, strength)
        return torch.from_numpy(translated).clamp(0, 1).to(image)[None]


def _are_equalised(images: Tensor) -> bool:
    ranked = images.flatten(1).sort().values
    line = torch.linspace(0, 1, ranked.shape[1], device=images.device)
    return bool((ranked - line).abs().mean() < _EQUALISED_WITHIN)
