"""Translation as an augmentation in the user's own training loop."""

from dataclasses import dataclass

import torch
from torch import Tensor

from mammostyle.errors import UserError
from mammostyle.networks.encoders.base import check_images
from mammostyle.translator import Translator


@dataclass(frozen=True)
class RandomTranslation:
    """Translate each image with probability `p`, and move it `strength` of the way there.

    Takes `[1, H, W]` or `[B, 1, H, W]` floats in [0, 1], and returns the same. Choices and noise
    come from torch's global generator, which a DataLoader seeds anew for each worker and epoch.
    """

    translator: Translator
    p: float = 0.5
    strength: float = 1.0

    def __post_init__(self) -> None:
        for name, value in (("p", self.p), ("strength", self.strength)):
            if not 0 <= value <= 1:
                raise UserError(f"RandomTranslation: {name}={value} must be from 0 to 1.")

    def __call__(self, images: Tensor) -> Tensor:
        if isinstance(images, Tensor) and images.ndim == 3:
            return self(images[None])[0]
        check_images(images, "The images to translate")
        chosen = (torch.rand(len(images)) < self.p).to(images.device)
        result = images.clone()
        if count := int(chosen.sum()):
            seeds = torch.randint(2**31, (count,)).tolist()
            translated = self.translator(images[chosen], seeds=seeds)
            result[chosen] = images[chosen].lerp(translated, self.strength)
        return result
