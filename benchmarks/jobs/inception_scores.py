"""FID, KID and the Inception Score together, against three torchmetrics objects.

The weights are random, which changes no operation. On a GPU torchmetrics keeps its default of TF32
convolutions, whereas ours are exact float32.
"""

import io
import math
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from textures import textures
from timing import Row, agree, race, speed_up
from torch import Tensor, nn
from torch_fidelity.feature_extractor_inceptionv3 import FeatureExtractorInceptionV3
from torchmetrics.image import FrechetInceptionDistance, InceptionScore, KernelInceptionDistance
from torchmetrics.image.fid import NoTrainInceptionV3

from mammostyle.datasets.record import Record
from mammostyle.evaluation.batches import Batches
from mammostyle.evaluation.features import FeatureCache
from mammostyle.metrics import frechet_distance, kernel_distance
from mammostyle.metrics.inception_score import inception_score
from mammostyle.networks.encoders.inception import Inception
from mammostyle.patches.draw import WHITE
from mammostyle.patches.store import Patches

# By device: the images in each set, those in a batch, and the relative tolerance.
SETTINGS = {"cpu": (20, 10, 1e-3), "cuda": (2000, 50, 1e-2)}
ROUNDS = 3


class Untrained(FeatureExtractorInceptionV3):
    def load_state_dict(self, state: object) -> None:
        """Weights under which the signal neither dies nor grows with depth."""
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d | nn.Linear):
                nn.init.kaiming_normal_(layer.weight)


class Stock:
    """Each object passes the images through its own network."""

    def __init__(self, weights: Path, subset_size: int, device: torch.device) -> None:
        def network(output: str) -> nn.Module:
            return NoTrainInceptionV3("inception", [output], str(weights), antialias=False)

        self.device = device
        self.fid = FrechetInceptionDistance(network("2048")).to(device)
        self.kid = KernelInceptionDistance(network("2048"), 50, subset_size).to(device)
        self.score = InceptionScore(network("logits_unbiased")).to(device)

    def extract(self, translated: Tensor, target: Patches, batch: int) -> None:
        for metric in self.fid, self.kid, self.score:
            metric.reset()
        for start in range(0, len(target), batch):
            fake = colour(translated[start : start + batch])
            real = colour(
                torch.from_numpy(target.read(range(start, start + batch))).to(self.device)
            )
            for metric in self.fid, self.kid:
                metric.update(fake, real=False)
                metric.update(real, real=True)
            self.score.update(fake)

    def compute(self) -> None:
        self.values = [float(self.fid.compute())]
        for metric in self.kid, self.score:
            torch.manual_seed(0)
            self.values.append(float(metric.compute()[0]))


class Ours:
    def __init__(self, weights: Path, subset_size: int, device: torch.device) -> None:
        self.encoder, self.subset_size = Inception("inception", weights).to(device), subset_size

    def extract(self, translated: Tensor, target: Patches, cache: FeatureCache) -> None:
        parts = [self.encoder(batch).cpu() for batch in translated.split(cache.batches.size)]
        self.sets = torch.cat(parts), cache.features(self.encoder, target)

    def compute(self) -> None:
        self.values = [
            frechet_distance(*self.sets),
            kernel_distance(*self.sets, subset_size=self.subset_size).mean,
            inception_score(self.encoder.logits(self.sets[0])).mean,
        ]


def run(device: torch.device) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        yield from compare(Path(scratch), device)


def compare(scratch: Path, device: torch.device) -> Iterator[Row]:
    count, batch, tolerance = SETTINGS[device.type]
    weights = write_weights(scratch / "inception.pth")
    stock, ours = (kind(weights, min(100, count // 2), device) for kind in (Stock, Ours))
    # Unlike contrasts, or every image would get the same class and the Inception Score be 1.
    contrasts = torch.linspace(0.1, 1, count, device=device).view(-1, 1, 1, 1)
    translated = contrasts * textures(count, falloff=1, seed=0, device=device)
    target = as_patches(textures(count, falloff=1.5, seed=1, device=device), scratch)
    caches = []

    def afresh() -> None:
        caches.append(FeatureCache(scratch / str(len(caches)), Batches(batch, device)))
        again()

    def again() -> None:
        ours.extract(translated, target, caches[-1])

    # A round of its own to warm up would take long, so the median sets the first aside.
    passes, cold, warm, algebra, our_algebra = race(
        lambda: stock.extract(translated, target, batch),
        afresh,
        again,
        stock.compute,
        ours.compute,
        rounds=ROUNDS,
    )
    # The Inception Score starts at 1.
    found, expected = (
        [fid, kid, math.log(score)] for fid, kid, score in (ours.values, stock.values)
    )
    note = agree("relative values", np.abs(np.divide(found, expected) - 1).max(), tolerance)
    for job, seconds, wanted, remark in (
        ("FID, KID and IS", cold, 2, f"{count} images a side, {note}"),
        ("The same, the target's features cached", warm, 4, ""),
    ):
        # The algebra's cost hardly depends on the images, so it weighs too much in a small set.
        remarks = filter(None, [remark, f"{passes / seconds:.1f}× without the final algebra"])
        yield speed_up(job, passes + algebra, seconds + our_algebra, wanted, "; ".join(remarks))


def colour(images: Tensor) -> Tensor:
    return (255 * images).round().byte().expand(-1, 3, -1, -1)


def write_weights(path: Path) -> Path:
    torch.manual_seed(0)
    torch.save({}, nothing := io.BytesIO())
    nothing.seek(0)
    torch.save(Untrained("inception", ["2048"], nothing).state_dict(), path)
    return path


def as_patches(images: Tensor, folder: Path) -> Patches:
    np.save(folder / "pixels.npy", np.rint(images[:, 0].cpu().numpy() * WHITE).astype(np.uint16))
    return Patches(folder, [Record(folder, "", "")] * len(images), [(0, 0)] * len(images), {})
