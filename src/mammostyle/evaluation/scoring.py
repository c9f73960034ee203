"""Scoring a translator beside the untranslated baseline, for validation and test alike."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

import torch
from pydantic import Field, PositiveInt
from torch import Tensor

from mammostyle.errors import UserError
from mammostyle.evaluation.features import FeatureCache, batches
from mammostyle.evaluation.scorecard import Arms, Score
from mammostyle.metrics import frechet_distance, kernel_distance, mse, psnr, ssim, standardise
from mammostyle.networks.encoders import Encoder
from mammostyle.patches.store import Patches
from mammostyle.translator import Translator, identity


@dataclass(frozen=True)
class KernelSettings:
    subsets: PositiveInt = 50
    subset_size: Annotated[int, Field(ge=2)] = 100


@dataclass(frozen=True)
class MetricSettings:
    batch_size: PositiveInt = 16
    normalise_outputs: bool = False
    """Stretch each translation to [0, 1] first, as the paper does. It hides brightness errors."""
    ssim_window: Literal["uniform", "gaussian"] = "uniform"
    kid: KernelSettings = field(default_factory=KernelSettings)


@dataclass(frozen=True)
class Evaluation:
    arms: Arms
    per_image: dict[str, Tensor]
    """Each content score of each translated patch."""


def distance_names(encoder: str) -> tuple[str, str]:
    """What an encoder's Fréchet and kernel distances are called."""
    return ("fid", "kid") if encoder == "inception" else (f"fd_{encoder}", f"kd_{encoder}")


class Scorer:
    def __init__(
        self,
        encoders: Sequence[Encoder],
        settings: MetricSettings,
        cache_dir: Path,
        device: torch.device,
    ) -> None:
        self.encoders = [encoder.to(device) for encoder in encoders]
        self.settings = settings
        self.device = device
        self.cache = FeatureCache(cache_dir / "features", settings.batch_size, device)

    def check_count(self, count: int, key: str) -> None:
        """Refuse, before any work, a number of patches that could not be scored."""
        if self.encoders and count < self.settings.kid.subset_size:
            raise UserError(
                f"{key}={count} is less than metrics.kid.subset_size="
                f"{self.settings.kid.subset_size}. Raise the first or lower the second."
            )

    @torch.no_grad()
    def score(self, translator: Translator, source: Patches, target: Patches) -> Evaluation:
        content: dict[str, list[Tensor]] = defaultdict(list)
        unchanged: dict[str, list[Tensor]] = defaultdict(list)
        features: dict[str, list[Tensor]] = defaultdict(list)
        for indices, images in batches(source, self.settings.batch_size, self.device, "Scoring"):
            translated = translator(images, seeds=indices)
            if self.settings.normalise_outputs:
                translated = _stretch(translated)
            for name, values in self._content(images, translated).items():
                content[name].append(values.cpu())
            for name, values in self._content(images, identity(images)).items():
                unchanged[name].append(values.cpu())
            for encoder in self.encoders:
                features[encoder.name].append(encoder(translated).cpu())

        per_image = {name: torch.cat(parts) for name, parts in content.items()}
        arms = {
            "translated": {name: _mean(values) for name, values in per_image.items()},
            "untranslated": {name: _mean(torch.cat(parts)) for name, parts in unchanged.items()},
        }
        for encoder in self.encoders:
            real = self.cache.features(encoder, target)
            arms["translated"] |= self._style(encoder, torch.cat(features[encoder.name]), real)
            arms["untranslated"] |= self._style(encoder, self.cache.features(encoder, source), real)
        return Evaluation(arms, per_image)

    def _content(self, source: Tensor, translated: Tensor) -> dict[str, Tensor]:
        return {
            "mse": mse(source, translated),
            "psnr": psnr(source, translated),
            "ssim": ssim(source, translated, window=self.settings.ssim_window),
        }

    def _style(self, encoder: Encoder, features: Tensor, real: Tensor) -> dict[str, Score]:
        if encoder.standardise:
            features, real = standardise(features, real)
        kid = self.settings.kid
        estimate = kernel_distance(features, real, subsets=kid.subsets, subset_size=kid.subset_size)
        frechet, kernel = distance_names(encoder.name)
        return {
            frechet: Score(frechet_distance(features, real)),
            kernel: Score(estimate.mean),
            f"{kernel}_std": Score(estimate.std),
        }


def _mean(values: Tensor) -> Score:
    # An unchanged image has infinite PSNR, which would swallow the others.
    return Score(float(values[values.isfinite()].mean()))


def _stretch(images: Tensor) -> Tensor:
    low, high = images.amin((2, 3), keepdim=True), images.amax((2, 3), keepdim=True)
    return (images - low) / (high - low).clamp_min(torch.finfo(images.dtype).tiny)
