"""The multi-scale sliced Wasserstein distance between two sets of images (Karras et al., 2018)."""

from collections.abc import Iterable, Iterator

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from mammostyle.errors import UserError
from mammostyle.metrics.checked import Checked, require_side
from mammostyle.metrics.paired import window_mean
from mammostyle.networks.encoders.base import check_images

PATCH = 7
PATCHES = 128
DIRECTIONS = 512
COARSEST_SIDE = 16
_BINOMIAL = (1.0, 4.0, 6.0, 4.0, 1.0)
# A band that varies less holds only float32 rounding, which standardising would blow up.
_FLAT = 1e-6
_DIRECTIONS_AT_ONCE = 16


def laplacian_pyramid(images: Tensor) -> Iterator[Tensor]:
    """Bands from fine to coarse. The last is what remains at a short side of 16 to 31 px."""
    while min(images.shape[2:]) >= 2 * COARSEST_SIDE:
        smaller = _blur(images)[..., ::2, ::2]
        spread = torch.zeros_like(images)
        spread[..., ::2, ::2] = 4 * smaller
        yield images - _blur(spread)
        images = smaller
    yield images


def _blur(images: Tensor) -> Tensor:
    return window_mean(functional.pad(images, (2, 2, 2, 2), mode="reflect"), _BINOMIAL)


def draw_places(indices: Iterable[int], patches: int = PATCHES, seed: int = 0) -> Tensor:
    """Places [B, patches, 2] in [0, 1), which depend only on each image's index in its set."""
    places = [np.random.default_rng([seed, index]).random((patches, 2)) for index in indices]
    return torch.from_numpy(np.stack(places))


def band_patches(images: Tensor, places: Tensor) -> Tensor:
    """Patches [B, levels, P, 49] of each band, at `places` [B, P, 2] in [0, 1)."""
    which = torch.arange(len(images), device=images.device)[:, None]
    levels = []
    for band in laplacian_pyramid(images):
        windows = band[:, 0].unfold(1, PATCH, 1).unfold(2, PATCH, 1)
        corners = (places * torch.tensor(windows.shape[1:3])).long().to(images.device)
        levels.append(windows[which, corners[..., 0], corners[..., 1]].flatten(2))
    return torch.stack(levels, dim=1)


def band_distances(
    patches: Tensor, target: Tensor, directions: int = DIRECTIONS, seed: int = 0
) -> list[float]:
    """1000 × the distance in each band, finest first, between two sets of `band_patches`."""
    generator = torch.Generator().manual_seed(seed)
    draws = torch.randn(directions, PATCH**2, generator=generator, dtype=torch.float32)
    units = draws / draws.square().sum(dim=1, keepdim=True).sqrt()
    return [
        1000 * sliced_distance(_standardised(ours), _standardised(theirs), units)
        for ours, theirs in zip(patches.unbind(1), target.unbind(1), strict=True)
    ]


def sliced_distance(points: Tensor, target: Tensor, directions: Tensor) -> float:
    """The mean Wasserstein-1 distance of [N, D] to [M, D], along unit `directions` [K, D]."""
    # W1 = ∫ |F⁻¹(u) − G⁻¹(u)| du. Both step only at multiples of 1/N or 1/M, so at N = M it is
    # the mean difference of the sorted values. Steps are counted in units of 1/NM.
    n, m = len(points), len(target)
    steps = np.union1d(np.arange(n) * m, np.arange(m) * n)
    widths = np.diff(steps, append=n * m) / (n * m)
    total = 0.0
    for block in directions.split(_DIRECTIONS_AT_ONCE):
        ours = _sorted_projections(points, block).take(steps // m, axis=1)
        theirs = _sorted_projections(target, block).take(steps // n, axis=1)
        total += float(np.abs(ours - theirs).sum(axis=0) @ widths)
    return total / len(directions)


def _sorted_projections(points: Tensor, directions: Tensor) -> NDArray[np.floating]:
    # NumPy sorts several times faster than torch on a processor, and autocast leaves it alone.
    return np.sort(directions.numpy() @ points.numpy().T, axis=1)


def _standardised(patches: Tensor) -> Tensor:
    patches = patches.flatten(0, 1).cpu()
    deviation, mean = torch.std_mean(patches, correction=0)
    return (patches - mean) / deviation if deviation > _FLAT else torch.zeros_like(patches)


class SlicedWasserstein(Metric):
    """1000 × the distance between the sets' 7 × 7 patches, averaged over a Laplacian pyramid.

    Images may be oblong, with at least 7 px a side. Each set is standardised band by band, which
    hides global brightness and contrast. Small sets score higher, so compare at equal counts.
    Batching changes nothing; the order of images and the ranks change which patches are drawn.
    """

    is_differentiable = False
    higher_is_better = False
    full_state_update = False
    translated: list[Tensor]
    target: list[Tensor]
    counts: Tensor
    levels: Tensor

    def __init__(
        self,
        *,
        patches: int = PATCHES,
        directions: int = DIRECTIONS,
        seed: int = 0,
        sync_on_compute: bool = True,
    ) -> None:
        super().__init__(sync_on_compute=sync_on_compute)
        if min(patches, directions) < 1:
            raise UserError(f"patches={patches} and directions={directions} must be 1 or more.")
        self.patches = patches
        self.directions = directions
        self.seed = seed
        # The patches are kept flat, since a rank that saw no image sends an empty vector.
        self.add_state("translated", default=[], dist_reduce_fx="cat")
        self.add_state("target", default=[], dist_reduce_fx="cat")
        self.add_state("counts", default=torch.tensor([0, 0]), dist_reduce_fx="sum")
        self.add_state("levels", default=torch.tensor(0), dist_reduce_fx="max")

    @property
    def dtype(self) -> torch.dtype:
        # The type of that empty vector, which must not follow a parent into half precision.
        return torch.float32

    def update(self, images: Tensor, real: bool) -> None:
        """Add images [B, 1, H, W] in [0, 1]: the target's if `real`, otherwise generated ones."""
        check_images(images, "The images")
        require_side(Checked(images), PATCH, "the sliced Wasserstein distance")
        seen = int(self.counts[int(real)])
        places = draw_places(range(seen, seen + len(images)), self.patches, self.seed)
        found = band_patches(images.detach().float(), places)
        if int(self.levels) not in (0, found.shape[1]):
            raise UserError(
                f"Images of {images.shape[2]} × {images.shape[3]} px have {found.shape[1]} pyramid "
                f"levels, but earlier ones had {int(self.levels)}. Bring both sets to one size."
            )
        (self.target if real else self.translated).append(found.flatten())
        self.counts[int(real)] += len(images)
        self.levels = torch.tensor(found.shape[1], device=self.device)

    def forward(self, images: Tensor, real: bool) -> None:
        """The same as `update`: a batch from one set has no distance of its own to return."""
        self.update(images, real)

    def compute(self) -> Tensor:
        return self._per_level().mean()

    def per_level(self) -> Tensor:
        """The distance in each band, finest first. All ranks must call this together."""
        with self.sync_context(self.dist_sync_fn, should_sync=self.sync_on_compute):
            return self._per_level()

    def _per_level(self) -> Tensor:
        if not self.counts.all():
            raise UserError(
                f"A distance needs images in each set, but there are {int(self.counts[0])} to "
                f"score and {int(self.counts[1])} of the target."
            )
        shape = (-1, int(self.levels), self.patches, PATCH**2)
        ours, theirs = (dim_zero_cat(state).view(shape) for state in (self.translated, self.target))
        distances = band_distances(ours, theirs, self.directions, self.seed)
        return torch.tensor(distances, dtype=torch.float32, device=self.device)
