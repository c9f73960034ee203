"""The per-image scores, which compare an image with its translation."""

import math
import threading
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import chain

import pandas as pd
import torch
from torch import Tensor

from mammostyle import metrics
from mammostyle.errors import UserError
from mammostyle.evaluation.density import dense_fraction
from mammostyle.evaluation.fidelity.lesions import planted_gain
from mammostyle.evaluation.intervals import (
    Estimate,
    mean_estimate,
    quantile_estimate,
    share_estimate,
)
from mammostyle.evaluation.lesions import ADDED_CONTRAST, Planting, added_structures, retention
from mammostyle.evaluation.settings import MetricSettings
from mammostyle.metrics.checked import Checked, checked_pair
from mammostyle.metrics.registration import cropped
from mammostyle.registry import METRICS
from mammostyle.threads import chunked, side_by_side
from mammostyle.translator import Translator

Columns = dict[str, list[object]]
"""Plain lists: small tensors kept between large ones fragment the heap, and memory then grows."""

PairScore = Callable[[Tensor, Tensor], Tensor]
_Score = Callable[[Checked, Checked], Tensor]
Measure = Callable[[Checked, Checked], Sequence[Tensor]]
Measures = Mapping[tuple[str, ...], Measure]
"""Functions of a batch of sources and their translations, by the columns that they fill."""

_FOREIGN = threading.Lock()
"""A plug-in need not be safe for threads."""

_LOCATIONS = ("shift_rows", "shift_columns", "added_row", "added_column", "added_contrast")
_LESION = ("lesion_kind", "lesion_size_px", "lesion_contrast", "lesion_row", "lesion_column")
_KEPT = ("lesion_retention", "lesion_gain")
_TRAITS = ("file", "person", "density", "view", "scanner", "label", "row", "column")
COLUMN_OF = {
    "inverted_share": "polarity",
    "shift_px_p95": "shift_px",
    "ssim_registered_p5": "ssim_registered",
    "added_spot_share": "added_contrast",
    "lesion_retention_median": "lesion_retention",
    "lesion_retention_p5": "lesion_retention",
}
"""The column behind each score that is not named after its own."""


def quick_measures(settings: MetricSettings) -> Measures:
    """The per-image measures that are quick enough for validation."""
    ssim = partial(metrics.ssim, window=settings.ssim_window)
    return _single({"mse": metrics.mse, "psnr": metrics.psnr, "ssim": ssim})


def all_measures(settings: MetricSettings, dists: _Score | None) -> Measures:
    """The per-image measures that `settings` ask for."""
    ssim = partial(metrics.ssim, window=settings.ssim_window)

    def registered(source: Checked, translated: Checked) -> list[Tensor]:
        how = settings.registration
        found = metrics.register(source, translated, resampling=how.resampling, crop=how.crop)
        x, before = cropped(source, how.crop), cropped(translated, how.crop)
        after = before if found.after is found.before else Checked(found.after)
        scores = [score(x, y) for score in (ssim, metrics.psnr) for y in (before, after)]
        return [*scores, found.sharpness_kept, found.shift.norm(dim=1), *found.shift.T]

    def density(source: Checked, translated: Checked) -> list[Tensor]:
        before, after = dense_fraction(source, translated)
        return [after, after - before]

    def added(source: Checked, translated: Checked) -> list[Tensor]:
        spots = added_structures(source, translated)
        return [spots.contrast, spots.row, spots.column]

    similarities: dict[str, _Score] = {
        "fsim": metrics.fsim,
        "cw_ssim": metrics.cw_ssim,
        "cw_ssim_fine": partial(metrics.cw_ssim, level=2, orientations=16),
        "cw_ssim_1d": metrics.cw_ssim_1d,
        **({"dists": dists} if dists else {}),
        "polarity": metrics.polarity,
    }
    after_crop = ("ssim_cropped", "ssim_registered", "psnr_cropped", "psnr_registered")
    ours: Measures = {
        **quick_measures(settings),
        **_single(similarities),
        (*after_crop, "sharpness_kept", "shift_px", "shift_rows", "shift_columns"): registered,
        ("dense_fraction", "dense_fraction_change"): density,
        ("added_contrast", "added_row", "added_column"): added,
    }
    taken = {*chain(*ours), *COLUMN_OF, *_LESION, *_TRAITS, *_KEPT}
    extra = {name: METRICS[name] for name in settings.extra}
    for name in taken.intersection(extra):
        if extra.pop(name) is not getattr(metrics, name, None):
            raise UserError(f"metrics.extra has {name}, which is one of our columns. Rename it.")
    return {**ours, **_single({name: _checked(name, each) for name, each in extra.items()})}


def try_extras(settings: MetricSettings, device: torch.device) -> None:
    """Call each plug-in once, so that a faulty one shows before the training, not after it."""
    images = torch.rand(2, 2, 1, 256, 256, generator=torch.Generator().manual_seed(0)).to(device)
    for name in settings.extra:
        _checked(name, METRICS[name])(*map(Checked, images))


def _checked(name: str, score: PairScore) -> _Score:
    def checked(x: Checked, y: Checked) -> Tensor:
        # Copies, since a plug-in may change what it is given.
        source, translated = x.given.clone(), y.given.clone()
        with _FOREIGN:
            values = torch.as_tensor(score(source, translated))
        if values.shape != (len(source),):
            raise UserError(
                f"The metric {name} gave the shape {list(values.shape)} for {len(source)} pairs. "
                "It must give one number for each pair."
            )
        return values.double()

    return checked


def _single(scores: Mapping[str, _Score]) -> Measures:
    def listed(score: _Score) -> Measure:
        return lambda source, translated: [score(source, translated)]

    return {(name,): listed(score) for name, score in scores.items()}


def measure(
    measures: Measures, source: Tensor, translations: Sequence[Tensor]
) -> list[tuple[Columns, dict[str, str]]]:
    """For each translation of one batch, its columns, and why any of them is NaN throughout."""
    chunks = [chunked(checked_pair(source, each)[1].given) for each in translations]

    def work(parts: Sequence[Tensor]) -> list[tuple[Columns, dict[str, str]]]:
        x = Checked(parts[0])
        return [
            _columns(measures, x, x if whole is source else Checked(part))
            for whole, part in zip(translations, parts[1:], strict=True)
        ]

    done = side_by_side(work, list(zip(chunked(source), *chunks, strict=True)), source.device)
    return [joined(parts) for parts in zip(*done, strict=True)]


def joined(parts: Sequence[tuple[Columns, dict[str, str]]]) -> tuple[Columns, dict[str, str]]:
    """The columns of successive batches, and all their reasons."""
    columns = {name: [v for each, _ in parts for v in each[name]] for name in parts[0][0]}
    return columns, {name: reason for _, each in parts for name, reason in each.items()}


def _columns(measures: Measures, x: Checked, y: Checked) -> tuple[Columns, dict[str, str]]:
    columns: Columns = {}
    undefined: dict[str, str] = {}
    for names, function in measures.items():
        try:
            values = function(x, y)
        except metrics.TooSmall as error:
            values = [torch.full((len(x.given),), math.nan)] * len(names)
            undefined |= dict.fromkeys(names, str(error))
        columns |= {name: each.tolist() for name, each in zip(names, values, strict=True)}
    return columns, undefined


def probe(
    translator: Translator,
    plant: Callable[[], Planting],
    source: Tensor,
    translated: Tensor,
    seeds: range,
    tissue: Tensor | None = None,
) -> tuple[Columns, dict[str, str]]:
    """Plant a lesion in each image, translate it again, and see how much of it is left.

    With the images' `tissue`, that is also held against what their change of scanner predicts.
    """
    columns: Columns = {name: [None] * len(source) for name in _LESION}
    columns["lesion_retention"] = [math.nan] * len(source)
    if tissue is not None:
        columns["lesion_gain"] = [math.nan] * len(source)
    try:
        planting = plant()
        if any(planting.lesions):
            again = translator(planting.images, seeds=seeds)
            columns["lesion_retention"] = retention(planting, source, translated, again).tolist()
            if tissue is not None:
                columns["lesion_gain"] = [
                    *planted_gain(planting, source, translated, again, tissue)
                ]
    except metrics.TooSmall as error:
        return columns, {"lesion_retention": str(error)}
    for name in _LESION:
        trait = name.removeprefix("lesion_")
        columns[name] = [lesion and getattr(lesion, trait) for lesion in planting.lesions]
    return columns, {}


def summarise(table: pd.DataFrame, people: Sequence[str]) -> dict[str, Estimate]:
    """Each score of a set, from the columns of its images. Most are means of the finite values."""

    def share(condition: pd.Series, column: str) -> Estimate:
        return share_estimate(
            condition.astype(float).where(table[column].notna()).to_numpy(), people
        )

    scores = {
        name: mean_estimate(table[name].to_numpy(), people)
        for name in table
        if name not in (*_LOCATIONS, *_LESION, *_KEPT)
    }
    # Their PSNR is infinite, and left out of its mean.
    scores["identical_share"] = share(table.mse == 0, "mse")
    if "shift_px" in table:
        # A few featureless patches have arbitrary shifts, which would dominate a mean.
        scores["shift_px"] = quantile_estimate(table.shift_px.to_numpy(), people, 0.5)
        # A fault in a minority of images moves neither a median nor, much, a mean.
        scores["shift_px_p95"] = quantile_estimate(table.shift_px.to_numpy(), people, 0.95)
        similarity = table.ssim_registered.to_numpy()
        scores["ssim_registered_p5"] = quantile_estimate(similarity, people, 0.05)
        scores["inverted_share"] = share(table.polarity < 0, "polarity")
        scores["added_spot_share"] = share(table.added_contrast > ADDED_CONTRAST, "added_contrast")
        kept = table.get("lesion_retention", table.mse * math.nan).to_numpy()
        scores["lesion_retention_median"] = quantile_estimate(kept, people, 0.5)
        scores["lesion_retention_p5"] = quantile_estimate(kept, people, 0.05)
    return scores
