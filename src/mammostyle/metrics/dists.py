"""Deep image structure and texture similarity (Ding et al., 2020). Lower is better.

torchmetrics' version rebuilds VGG16 on every update, and cannot take it from a file.
"""

import hashlib
from importlib.resources import files
from pathlib import Path

import torch
from torch import Tensor, nn

from mammostyle.metrics.checked import Checked, Images, checked_pair, in_chunks, once, require_side
from mammostyle.metrics.paired import PairedMetric
from mammostyle.networks.encoders.vgg import VGG16

LEAST_SIDE = 17  # With less, the last stage is one pixel, which has no structure.
C = 1e-6


class DISTSNetwork(nn.Module):
    """A frozen map from two batches [B, 1, H, W] in [0, 1] to their float64 DISTS [B].

    It follows the images to their device.

    Attributes:
        checksum: SHA-256 of VGG16's convolutions and of the weights α and β of their channels.
    """

    def __init__(self, vgg: VGG16) -> None:
        super().__init__()
        self.vgg = vgg
        with (
            files("torchmetrics.functional.image")
            .joinpath("dists_models/weights.pt")
            .open("rb") as file
        ):
            learnt = torch.load(file, map_location="cpu", weights_only=True)
        weights = torch.stack([learnt["alpha"].flatten(), learnt["beta"].flatten()]).detach()
        self.checksum = hashlib.sha256(
            vgg.checksum.encode() + weights.numpy().tobytes()
        ).hexdigest()
        # Not a buffer, which a parent module could cast to half precision.
        self._weights = weights.double() / weights.double().sum()
        self.eval()

    def forward(self, source: Images, translated: Images) -> Tensor:
        x, y = checked_pair(source, translated)
        require_side(x, LEAST_SIDE, "DISTS")
        self.vgg.to(x.pixels.device)
        return in_chunks(self._distance, x, y)

    def _distance(self, x: Checked, y: Checked) -> Tensor:
        stages = zip(_stages(x, self.vgg), _stages(y, self.vgg), strict=True)
        terms = torch.cat([_dissimilarity(a, b) for a, b in stages], dim=2)
        return (terms * self._weights.to(terms.device)).sum(dim=(1, 2))


@once
def _stages(images: Checked, vgg: VGG16) -> list[Tensor]:
    return [images.pixels.flatten(2).mT.expand(-1, -1, 3), *vgg.stages(images.pixels)]


def load_dists(weights: Path | None = None) -> DISTSNetwork:
    """Build DISTS on the CPU, with torchvision's VGG16 or the one in the file `weights`."""
    return DISTSNetwork(VGG16(None if weights is None else Path(weights).expanduser()))


class DISTS(PairedMetric):
    """The mean of DISTS over images."""

    higher_is_better = False
    network: DISTSNetwork

    def __init__(self, *, weights: Path | None = None, sync_on_compute: bool = True) -> None:
        super().__init__(sync_on_compute=sync_on_compute)
        # Not a submodule, so it stays out of a parent's state_dict, optimiser and weight init.
        object.__setattr__(self, "network", load_dists(weights))

    def score(self, source: Tensor, translated: Tensor) -> Tensor:
        scores: Tensor = self.network(source, translated)
        return scores


def _dissimilarity(a: Tensor, b: Tensor) -> Tensor:
    """One less the similarities of texture and structure [B, 2, C], of maps [B, pixels, C]."""
    mean_a, mean_b = a.mean(dim=1), b.mean(dim=1)
    a, b = a - mean_a[:, None], b - mean_b[:, None]
    # 1 − (2ab + C) / (a² + b² + C) = (a − b)² / (a² + b² + C), which keeps small values exact.
    texture = (mean_a - mean_b) ** 2 / (mean_a**2 + mean_b**2 + C)
    structure = (a - b).square().mean(dim=1) / ((a**2).mean(dim=1) + (b**2).mean(dim=1) + C)
    return torch.stack([texture, structure], dim=1).double()
