"""Translation as an augmentation in the user's own training loop."""

from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from mammostyle.checkpoints.loading import read_checkpoint
from mammostyle.errors import UserError
from mammostyle.imaging.prepare import locate_pixels
from mammostyle.inference.ranges import output_range
from mammostyle.inference.trained import TrainedTranslator
from mammostyle.networks.encoders.base import check_images
from mammostyle.translator import Translator

# The mean distance of the sorted values from a straight line. A mammogram's air puts it over 0.15.
_EQUALISED_WITHIN = 0.08


class RandomTranslation:
    """Translate each image with probability `p`, and move it `strength` of the way there.

    Takes `[1, H, W]` or `[B, 1, H, W]` floats in [0, 1], and returns the same. Choices and noise
    come from torch's global generator, which a DataLoader seeds anew for each worker and epoch.

    Args:
        translator: A checkpoint's path, what `load_translator` returns, or any Translator.
        prepared: False for ordinary mammograms, which are translated as `mammostyle translate`
            would; True for patches that are prepared as in training. By default a path takes
            mammograms, and a loaded translator takes as patches what is no larger than its own.
        spacing_mm: The mammograms' pixel spacing, which a model trained at a spacing needs.
        force: Use a translator that validation found to shift or invert its images.
    """

    def __init__(
        self,
        translator: Translator | str | Path,
        p: float = 0.5,
        strength: float = 1.0,
        *,
        prepared: bool | None = None,
        spacing_mm: float | None = None,
        force: bool = False,
    ) -> None:
        for name, value in (("p", p), ("strength", strength)):
            if not 0 <= value <= 1:
                raise UserError(f"RandomTranslation: {name}={value} must be from 0 to 1.")
        if isinstance(translator, str | Path):
            checkpoint, prepared = read_checkpoint(Path(translator).expanduser()), bool(prepared)
            translator = TrainedTranslator.of(checkpoint)
            translator = replace(translator, target_range=output_range(checkpoint))
        elif not isinstance(translator, TrainedTranslator):
            translator = TrainedTranslator(translator)
        self.translator = translator
        self.p = p
        self.strength = strength
        self.prepared = prepared
        self.spacing_mm = spacing_mm
        self.force = force
        if prepared is False:
            self._check_takes_mammograms()

    def __call__(self, images: Tensor) -> Tensor:
        if isinstance(images, Tensor) and images.ndim == 3:
            return self(images[None])[0]
        check_images(images, "The images to translate")
        if not (prepared := self._are_prepared(images)):
            self._check_takes_mammograms()
        chosen = (torch.rand(len(images)) < self.p).to(images.device)
        result = images.clone()
        if count := int(chosen.sum()):
            seeds, picked = torch.randint(2**31, (count,)).tolist(), images[chosen]
            if prepared:
                result[chosen] = picked.lerp(self.translator(picked, seeds=seeds), self.strength)
            else:
                result[chosen] = torch.stack(list(map(self._mammogram, picked, seeds)))
        return result

    def _are_prepared(self, images: Tensor) -> bool:
        settings = self.translator.preprocessing
        if self.prepared is not None:
            return self.prepared
        if settings is None or max(images.shape[2:]) <= settings.patch_size:
            return True
        return settings.equalise and _are_equalised(images)

    def _check_takes_mammograms(self) -> None:
        settings = self.translator.image_settings
        if settings.spacing_mm and not (self.spacing_mm or settings.long_side):
            raise UserError(
                f"This model was trained at {settings.spacing_mm:g} mm a pixel. Give the images' "
                "own spacing as RandomTranslation(…, spacing_mm=0.07), or prepared=True if they "
                "are prepared as in its training."
            )
        if not self.force:
            self.translator.check_sound("force=True")

    def _mammogram(self, image: Tensor, seed: int) -> Tensor:
        pixels = image[0].detach().float().cpu().numpy()
        located = locate_pixels(pixels, self.translator.image_settings, self.spacing_mm)
        translated = self.translator.translate(located, seed, self.strength)
        return torch.from_numpy(translated).clamp(0, 1).to(image)[None]


def _are_equalised(images: Tensor) -> bool:
    ranked = images.flatten(1).sort().values
    line = torch.linspace(0, 1, ranked.shape[1], device=images.device)
    return bool((ranked - line).abs().mean() < _EQUALISED_WITHIN)
