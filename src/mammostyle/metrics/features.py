"""The base class and input checks of the distances between two sets of features."""

import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from mammostyle.errors import UserError
from mammostyle.networks.encoders.base import Encoder, check_images

# A spread below this share of a feature's size is float32 rounding, which scaling would blow up.
CONSTANT_SPREAD = 1e-6


def checked_sets(features: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    """Both sets in float64 on the CPU; float32 algebra can miss a distance by a fifth."""
    if not (features.ndim == target.ndim == 2 and features.shape[1] == target.shape[1] > 0):
        raise UserError(
            f"The features have shape {list(features.shape)} and the target's "
            f"{list(target.shape)}. Give [N, D] and [M, D], from the same encoder."
        )
    _check_counts(len(features), len(target))
    if not (features.isfinite().all() and target.isfinite().all()):
        raise UserError("The features contain NaN or infinity. Check the encoder's weights.")
    return features.detach().cpu().double(), target.detach().cpu().double()


def standardise(features: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    """Scale both sets by the target's mean and deviation, dropping what is constant in it."""
    features, target = checked_sets(features, target)
    deviation, mean = torch.std_mean(target, dim=0)
    varies = deviation > CONSTANT_SPREAD * mean.abs()
    if not varies.any():
        raise UserError(
            f"All {len(target)} target images have the same features, which leaves no scale to "
            "measure by. Check that they are not blank, or copies of one image."
        )
    mean, deviation = mean[varies], deviation[varies]
    return (features[:, varies] - mean) / deviation, (target[:, varies] - mean) / deviation


class FeatureMetric(Metric):
    """Collects the features of translated and of real target images, for a distance to compare."""

    is_differentiable = False
    higher_is_better = False
    full_state_update = False
    encoder: Encoder
    translated: list[Tensor]
    target: list[Tensor]
    width: Tensor

    def __init__(self, encoder: Encoder, *, sync_on_compute: bool = True) -> None:
        super().__init__(sync_on_compute=sync_on_compute)
        # Not a submodule, so it stays out of a parent's state_dict, optimiser and weight init.
        object.__setattr__(self, "encoder", encoder)
        # The features are kept flat, since a rank that saw no image sends an empty vector.
        self.add_state("translated", default=[], dist_reduce_fx="cat")
        self.add_state("target", default=[], dist_reduce_fx="cat")
        self.add_state("width", default=torch.tensor(0), dist_reduce_fx="max")

    @property
    def dtype(self) -> torch.dtype:
        # The type of that empty vector, which must not follow a parent into half precision.
        return torch.float32

    def update(self, images: Tensor, real: bool) -> None:
        """Add images [B, 1, H, W] in [0, 1]: the target's if `real`, otherwise translated ones."""
        check_images(images, "The images")
        features = self.encoder.to(images.device)(images).float()
        (self.target if real else self.translated).append(features.flatten())
        self.width = torch.tensor(features.shape[1], device=self.device)

    def forward(self, images: Tensor, real: bool) -> None:
        """The same as `update`: a batch from one set has no distance of its own to return."""
        self.update(images, real)

    def _sets(self) -> tuple[Tensor, Tensor]:
        features, target = (
            dim_zero_cat(state).view(-1, int(self.width)) if len(state) else torch.empty(0)
            for state in (self.translated, self.target)
        )
        _check_counts(len(features), len(target))
        return standardise(features, target) if self.encoder.standardise else (features, target)

    def _result(self, distance: float) -> Tensor:
        # Apple's GPUs have no float64, and other devices need the result for logging across ranks.
        device = "cpu" if self.device.type == "mps" else self.device
        return torch.tensor(distance, dtype=torch.float64, device=device)


def _check_counts(translated: int, target: int) -> None:
    if min(translated, target) < 2:
        raise UserError(
            f"A distance needs at least 2 images in each set, but there are {translated} "
            f"to score and {target} of the target."
        )
