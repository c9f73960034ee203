"""How each score responds to known changes. See docs/explanation/audit.md.

python benchmarks/metric_audit.py
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import torch
from scipy import ndimage
from torch import Tensor

from mammostyle.datasets.phantoms import SCANNERS, grow_anatomy, render
from mammostyle.evaluation import content
from mammostyle.evaluation.intervals import Sample, gap_closed, interval, quantile_estimate
from mammostyle.evaluation.lesions import annotated_retention, plant
from mammostyle.evaluation.scorecard import Score
from mammostyle.evaluation.settings import KernelSettings, MetricSettings
from mammostyle.evaluation.style import distances
from mammostyle.networks.encoders import Encoder, load_encoder
from mammostyle.translator import Origins, Seeds, Translator, identity

PEOPLE, SIDE, LONG_SIDE = 40, 96, 512
SETTINGS = MetricSettings(kid=KernelSettings(subset_size=50))
MEASURES = content.all_measures(SETTINGS, None)
ROWS = """mse psnr ssim fsim cw_ssim cw_ssim_fine cw_ssim_1d ssim_registered psnr_registered
    shift_px inverted_share dense_fraction_change added_spot_share lesion_retention_p5
    annotated_retention_median fd_texture kd_texture gap_closed_fd_texture fd_resnet18 kd_resnet18
    gap_closed_fd_resnet18""".split()  # noqa: SIM905


@dataclass(frozen=True)
class Cohort:
    """A patch around each person's mass, and one around their calcifications."""

    people: list[str]
    masks: Tensor
    images: dict[str, Tensor]
    healthy: dict[str, Tensor]
    """By scanner, the same tissue and grain without the lesions."""


@cache
def cohort(number: int, *, twins: bool = False) -> Cohort:
    people, masks = [], []
    images, healthy = ({name: [] for name in SCANNERS} for _ in range(2))
    for person in range(number * PEOPLE, (number + 1) * PEOPLE):
        anatomy = grow_anatomy(person, long_side=LONG_SIDE)
        windows = []
        for lesion in anatomy.lesions:
            centre = np.argwhere(lesion.mask).mean(axis=0).astype(int)
            top, left = np.clip(centre - SIDE // 2, 0, np.subtract(lesion.mask.shape, SIDE))
            windows.append(np.s_[top : top + SIDE, left : left + SIDE])
            masks.append(lesion.mask[windows[-1]])
            people.append(str(person))
        versions = [(images, anatomy)]
        if twins:
            versions.append((healthy, grow_anatomy(person, long_side=LONG_SIDE, findings=())))
        for (patches, version), (index, name) in product(versions, enumerate(SCANNERS)):
            whole = render(version, SCANNERS[name], seed=len(SCANNERS) * person + index)
            patches[name] += [whole[window] for window in windows]
    stacked = ({k: batch(v) for k, v in each.items() if v} for each in (images, healthy))
    return Cohort(people, batch(masks).bool(), *stacked)


def batch(planes: Sequence[np.ndarray]) -> Tensor:
    return torch.tensor(np.array(planes), dtype=torch.float32)[:, None]


def shift(images: Tensor, *, seeds: Seeds = None, origins: Origins = None) -> Tensor:
    return torch.nn.functional.pad(images, (2, 0, 0, 0), mode="reflect")[..., :-2]


def blur(images: Tensor, *, seeds: Seeds = None, origins: Origins = None) -> Tensor:
    return torch.from_numpy(ndimage.gaussian_filter(images.numpy(), 1.5, axes=(2, 3)))


def invert(images: Tensor, *, seeds: Seeds = None, origins: Origins = None) -> Tensor:
    return 1 - images


def content_scores(
    source: Tensor, changed: Tensor, measures: content.Measures, change: Translator | None = None
) -> dict[str, Score]:
    ours = cohort(0, twins=True)
    [(columns, _)] = content.measure(measures, source, [changed])
    if change:
        seeds = range(len(source))
        columns |= content.probe(change, lambda: plant(source, seeds), source, changed, seeds)[0]
    estimates = content.summarise(pd.DataFrame(columns), ours.people)
    kept = annotated_retention(source, changed, ours.masks)
    estimates["annotated_retention_median"] = quantile_estimate(kept, ours.people, 0.5)
    return {name: interval(estimate) for name, estimate in estimates.items()}


def style_scores(
    encoder: Encoder, arms: Mapping[str, Tensor], target: Tensor, real: Tensor
) -> dict[str, dict[str, Score]]:
    """The first of `arms` is the untranslated one."""

    def sample(images: Tensor, number: int) -> Sample:
        features = torch.cat([encoder(part) for part in images.split(8)])
        return Sample(features, [f"{number} {index // 2}" for index in range(len(images))])

    theirs, name = sample(target, 1), f"fd_{encoder.name}"
    floor = distances(encoder, sample(real, 2), theirs, SETTINGS)[name]
    found = {arm: distances(encoder, sample(x, 0), theirs, SETTINGS) for arm, x in arms.items()}
    before = next(iter(found.values()))[name]
    for each in found.values():
        each[f"gap_closed_{name}"] = gap_closed(each[name], before, floor)
    return {arm: {k: interval(v) for k, v in each.items()} for arm, each in found.items()}


def print_table(heading: str, columns: Mapping[str, Mapping[str, str]]) -> None:
    print(f"\n| {heading} | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for row in next(iter(columns.values())):
        print(f"| {row} | {' | '.join(cells[row] for cells in columns.values())} |")


def cell(score: Score) -> str:
    return "–" if score.value is None else f"{round(score.value, 5) + 0:.3g}"


def audit_scores(encoders: Sequence[Encoder]) -> None:
    ours = cohort(0, twins=True)
    source = ours.images["vdm"]
    changes = {"None": identity, "Shift": shift, "Blur": blur, "Inversion": invert}
    arms = {name: change(source) for name, change in changes.items()}
    arms |= {"Scanner": ours.images["cbis"], "Erased": ours.healthy["vdm"]}
    scores = {arm: content_scores(source, x, MEASURES, changes.get(arm)) for arm, x in arms.items()}
    for encoder in encoders:
        references = (cohort(number).images["cbis"] for number in (1, 2))
        for arm, found in style_scores(encoder, arms, *references).items():
            scores[arm] |= found
    print(f"A lesion's mask covers {ours.masks.float().mean():.1%} of its patch, on average.")
    columns = {arm: {f"`{row}`": cell(each[row]) for row in ROWS} for arm, each in scores.items()}
    print_table("Score", columns)


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    audit_scores([load_encoder("texture"), load_encoder("resnet18")])
