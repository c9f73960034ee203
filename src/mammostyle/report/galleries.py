"""The report's rows of pictures: whole images, crops, and the worst places enlarged."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import zip_longest

import numpy as np
from scipy.ndimage import gaussian_filter

from mammostyle.evaluation.results import Example, Shown
from mammostyle.report.glossary import number
from mammostyle.report.pictures import FAINTEST, Panel, Pixels, Strip, grey, signed, windowed

# The same in every report, so that a faint difference looks faint.
DIFFERENCE_LIMIT, BEYOND_TONE_LIMIT = 0.5, 0.1

_CROPS = {"dense": "Dense tissue", "fat": "Fat", "skin": "Skin line"}
_ROWS = {"planted": 3, "annotated": 3, "unexplained": 3, "added": 3, "worst": 2, "shifted": 2}
_PATCH_PX, _SPOT_PX, _LEAST_PX = 256, 64, 32
_AIR = 0.03
_LABELS = {
    "ssim": "SSIM {}",
    "psnr": "PSNR {}",
    "shift_rows": "{} px down",
    "shift_columns": "{} px to the right",
    "ssim_cropped": "SSIM {} before",
    "ssim_registered": "{} registered",
    "lesion_size_px": "{} px wide",
    "lesion_contrast": "planted at a contrast of {}",
    "lesion_retention": "keeps {} of its contrast",
    "added_contrast": "added contrast {}",
    "lesion_gain": "{} times what the scanner predicts",
    "annotated_gain": "contrast {} times what the scanner predicts",
    "annotated_distortion": "change of shape {}",
    "unexplained_structure": "unexplained structure {}",
}


def galleries(examples: Iterable[Shown]) -> dict[str, list[Strip]]:
    """The strips by gallery.

    `headline` is the first whole image, and `crops` gathers dense tissue, fat and the skin line.
    """
    ours: dict[str, list[Shown]] = defaultdict(list)
    real: dict[str, list[Shown]] = defaultdict(list)
    for shown in examples:
        (real if shown[0].is_real else ours)[shown[0].gallery].append(shown)
    wholes = ours["whole"] or ours["typical"][:3]  # Format 1 has no whole image.
    pairs = list(zip_longest(wholes, real["whole"][: len(wholes)]))
    found = {
        "headline": [_headline(*pair) for pair in pairs[:1]],
        "whole": [_whole(*pair) for pair in pairs],
        "crops": [_crop(ours[name][0], real[name][:1]) for name in _CROPS if ours[name]],
    }
    draw: dict[str, Callable[[Example, Pixels], Strip]] = {
        "planted": _lesion,
        "annotated": _lesion,
        "unexplained": _unexplained,
        "added": _lesion,
        "worst": _patch,
        "shifted": _patch,
    }
    return found | {
        name: [row(*s) for s in ours[name][: _ROWS[name]]] for name, row in draw.items()
    }


def without_air(captions: Sequence[str], layers: Pixels, lit: Pixels) -> list[Panel]:
    """Each of `layers`, `[K, H, W]`, but for the columns at either side in which `lit` is dark."""
    columns = np.flatnonzero((lit > _AIR).mean(axis=0) > _AIR)
    if len(columns):
        margin = round(_AIR * lit.shape[1]) + 1
        layers = layers[..., max(0, columns[0] - margin) : columns[-1] + margin + 1]
    exact = max(lit.shape) <= _PATCH_PX
    return [grey(*each, exact=exact) for each in zip(captions, layers, strict=True)]


def _headline(shown: Shown, real: Shown | None) -> Strip:
    layers = shown[1]
    panels = without_air(("Source", "Translation"), layers[:2], layers[1:].max(axis=0))
    return Strip(panels + (without_air(["Real target"], real[1], real[1][0]) if real else []))


def _whole(shown: Shown, real: Shown | None) -> Strip:
    example, (source, translation, *toned) = shown
    exact = max(source.shape) <= _PATCH_PX
    panels = [grey("Source", source, exact=exact), grey("Translation", translation, exact=exact)]
    if real:
        panels.append(grey("Real target", real[1][0], exact=exact))
    change, tissue = translation - source, toned[0] >= 0 if toned else True
    panels.append(signed("Difference", change * tissue, DIFFERENCE_LIMIT, exact=exact))
    for curve in toned:
        left = (translation - curve) * tissue
        panels.append(signed("Beyond the tone curve", left, BEYOND_TONE_LIMIT, exact=exact))
    return Strip(panels, files=[example.file, *([real[0].file] if real else [])])


def _crop(shown: Shown, real: Sequence[Shown]) -> Strip:
    example, pictures = shown
    crops = windowed([*pictures, *(each[0] for _, each in real)])
    panels = [
        grey(caption, crop, detail=f"{len(crop)} px")
        for caption, crop in zip(("Source", "Translation", "Real target"), crops, strict=False)
    ]
    return Strip(panels, _CROPS[example.gallery])


def _lesion(example: Example, pictures: Pixels) -> Strip:
    size = example.scores.get("lesion_size_px")
    side = len(pictures[0]) if example.gallery == "annotated" else _SPOT_PX
    layers, mark = _around(pictures, example.mark, max(_LEAST_PX, 3 * int(size)) if size else side)
    if len(layers) == 4:  # The same tissue without the lesion is known.
        signals = list(layers[:2] - layers[2:])
    else:
        coarse = 3 if example.gallery == "added" else min(layers.shape[1:]) / 6
        fine = 1.5 if example.gallery == "annotated" else 0.5
        signals = [gaussian_filter(each, fine) - gaussian_filter(each, coarse) for each in layers]
    limit = _limit(signals)
    captions = ("Its signal before", "Its signal after", "As a scanner would leave it")
    panels = [
        *map(grey, ("Before", "After"), windowed(list(layers[:2]))),
        *(signed(caption, each, limit) for caption, each in zip(captions, signals, strict=False)),
    ]
    return Strip(panels, _scores(example), [example.file], mark)


def _unexplained(example: Example, pictures: Pixels) -> Strip:
    layers, mark = _around(pictures, example.mark, _SPOT_PX)
    left = layers[1] - layers[2]
    panels = [
        *map(grey, ("Before", "After", "As a scanner would leave it"), windowed(list(layers))),
        signed("Unexplained", left, _limit([left])),
    ]
    return Strip(panels, _scores(example), [example.file], mark)


def _patch(example: Example, pictures: Pixels) -> Strip:
    (source, translation, *registered), _ = _around(pictures, None, _PATCH_PX)
    panels = [
        grey("Source", source),
        grey("Translation", translation),
        signed("Difference", translation - source, DIFFERENCE_LIMIT),
        *(signed("Once registered", each - source, DIFFERENCE_LIMIT) for each in registered),
    ]
    return Strip(panels, _scores(example), [example.file])


def _around(
    pictures: Pixels, mark: tuple[int, int] | None, side: int
) -> tuple[Pixels, tuple[float, float] | None]:
    """At most `side` pixels about `mark` or the centre, and where the mark then lies."""
    sides = np.array(pictures.shape[1:])
    centre, shape = np.array(mark or sides // 2), np.minimum(sides, side)
    top, left = corner = np.clip(centre - shape // 2, 0, sides - shape)
    down, across = (100 * (centre - corner + 0.5) / shape).round(1).tolist()
    return pictures[:, top : top + shape[0], left : left + shape[1]], mark and (down, across)


def _limit(signals: Sequence[Pixels]) -> float:
    """The strongest signal, rounded up to the two digits that the caption shows."""
    peak = max(FAINTEST, *(float(np.nan_to_num(np.abs(each)).max()) for each in signals))
    step = 10.0 ** (math.floor(math.log10(peak)) - 1)
    return math.ceil(round(peak / step, 3)) * step


def _scores(example: Example) -> str:
    def written(name: str, value: float | None) -> str:
        missing = "∞" if name == "psnr" else number(None)
        return _LABELS[name].format(missing if value is None else format(value, ".3g"))

    text = ", ".join(written(*each) for each in example.scores.items() if each[0] in _LABELS)
    return text[:1].upper() + text[1:]
