"""Whether planted and annotated lesions come through as the change of scanner predicts."""

import math
from dataclasses import replace

import torch
from torch import Tensor

from mammostyle.evaluation.fidelity.examination import LEAST_SIDE, Case, Examination, Sight
from mammostyle.evaluation.fidelity.rule import Rule
from mammostyle.evaluation.fidelity.tiles import Pair, Tiles, aligned, blur, reduce
from mammostyle.evaluation.lesions import Planting
from mammostyle.evaluation.lesions.planted import share, surroundings

_PLANTED_WINDOW = 112
_WINDOW, _LESION_PX = 160, 56
_FAINTEST = 0.1  # Of its contrast. If a scanner leaves less, there is nothing to compare with.
_LEAST_CONTRAST = 0.03


def planted_gain(
    planting: Planting, images: Tensor, translated: Tensor, again: Tensor, tissue: Tensor
) -> list[float]:
    """Each planted lesion's response over that which its image's rule predicts; NaN for none.

    `translated` and `again` are the translations of `images` and of `planting.images`, all
    `[B, 1, H, W]`, with the same seeds. `tissue` is `[B, H, W]`.
    """
    gains = [math.nan] * len(images)
    found = [(index, lesion) for index, lesion in enumerate(planting.lesions) if lesion]
    sides = torch.tensor(images.shape[2:])
    if not found or min(sides) < LEAST_SIDE:
        return gains
    shape, plain, planted, windows = sides.clamp_max(_PLANTED_WINDOW), [], [], []
    for index, lesion in found:
        centre = torch.tensor([lesion.row, lesion.column])
        corner = (centre - shape // 2).minimum(sides - shape).clamp_min(0)[None]
        clean = Pair(images[index, 0].cpu(), translated[index, 0].cpu(), tissue[index].cpu())
        marked = Pair(planting.images[index, 0].cpu(), again[index, 0].cpu(), clean.tissue)
        plain.append(clean.at(corner, shape.tolist()))
        planted.append(marked.at(corner, shape.tolist(), clean))
        windows.append(surroundings(lesion, corner[0].tolist()))
    before, after = (Tiles.join(each).to(images.device) for each in (plain, planted))
    tiles, shifts = aligned(before)
    rule = Rule.fit(tiles)
    due = rule.apply(after.source, after.toned).clamp(0, 1) - rule.predicted.clamp(0, 1)
    layers = [after.source - before.source, due, after.output - before.output, before.output]
    for (index, _), window, stack, shift in zip(
        found, windows, torch.stack(layers, 1).cpu().numpy(), shifts.cpu().numpy(), strict=True
    ):
        signal, expected, response, output = stack[:, *window]
        if (signal * expected).sum() > _FAINTEST * (signal * signal).sum():
            gains[index] = share(expected, response, output, shift)
    return gains


def annotated(case: Case, device: torch.device) -> Examination:
    """A row and a sight for each annotated lesion, seen whole and with the tissue around it."""
    return Examination.join(_annotated(case, mask, device) for mask in case.lesions)


def _annotated(case: Case, mask: Tensor, device: torch.device) -> Examination:
    unchecked = Examination([{"person": case.person, "annotated_gain": math.nan}])
    whole = case.pair
    if not (mask & whole.tissue).any() or min(mask.shape) < LEAST_SIDE:
        return unchecked
    near, lesion = _around(case, mask)
    # The curve is learnt from other tissue, or it would explain whatever befell the lesion.
    others = replace(whole, tissue=whole.tissue & ~mask)
    corner = torch.zeros(1, 2, dtype=torch.long)
    tiles, own = (
        aligned(near.at(corner, lesion.shape, curve).to(device))[0] for curve in (others, whole)
    )
    lesion, tissue = lesion[None].to(device), tiles.tissue > 0
    region = (blur(lesion.float(), 4) > 0.05) & tissue
    inside, ring = region & lesion, region & ~lesion
    if not (inside.any() and ring.any()):
        return unchecked
    fits, rest = [Rule.fit(own)], tiles.source[tissue & ~region]
    if len(rest) and tiles.source[inside].median() < rest.quantile(0.99):  # Else it would guess.
        fits.append(Rule.fit(tiles, ignored=region))
    predictions = [fit.predicted.clamp(0, 1) * tiles.tissue for fit in fits]
    shown, *expected = (tiles.smooth(each, 1.5) for each in (tiles.output, *predictions))

    due, found = (float(each[inside].mean() - each[ring].mean()) for each in (expected[-1], shown))
    # Against clutter too, or grain would decide about a lesion that the scanner hardly shows.
    scale = max(abs(due), float(expected[-1][region].std()), _LEAST_CONTRAST)
    gain = 1 + (found - due) / math.copysign(scale, due)
    distortion = min(float((shown - each)[inside].std(correction=0)) for each in expected) / scale
    scores = {"annotated_gain": gain, "annotated_distortion": distortion}
    pictures = torch.cat([tiles.source, tiles.output, predictions[-1]]).cpu().numpy()
    row, column = lesion[0].nonzero().float().mean(dim=0).round().int().tolist()
    sight = Sight(case.file, abs(gain - 1) + distortion, scores, pictures, (row, column))
    return Examination([{"person": case.person, **scores}], {"annotated": [sight]})


def _around(case: Case, mask: Tensor) -> tuple[Pair, Tensor]:
    """A window on the lesion, and its mask, reduced until it leaves room for other tissue."""
    first, last = (mask & case.pair.tissue).nonzero().aminmax(dim=0)
    sides = torch.tensor(mask.shape)
    zoom = max(case.zoom, float((last - first).max()) / _LESION_PX)
    zoom = max(1.0, min(zoom, float(sides.min()) / _LESION_PX))
    shape = sides.clamp_max(round(_WINDOW * zoom))
    top, left = ((first + last - shape) // 2).minimum(sides - shape).clamp_min(0).tolist()
    window = (slice(top, top + int(shape[0])), slice(left, left + int(shape[1])))
    pair = Pair(case.pair.source[window], case.pair.output[window], case.pair.tissue[window])
    return pair.reduced(zoom), reduce(mask[window].float(), zoom) > 0.1
