"""Plain differences between the sets, by which readers could win without judging anatomy."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, stats

from mammostyle.datasets.record import Record

Cues = Mapping[str, float]

_NAMES = ("area", "width", "brightness", "contrast", "sharpness", "resolution")
_TELLING = 0.75  # The share of pairs that one cue decides rightly.
_MISMATCH = 0.25  # The share of a set that would have to change its view or compression.


def measure_cues(picture: NDArray[np.float32]) -> Cues:
    """Each cue's value for a breast's bounding box, `[H, W]` in [0, 1]."""
    tissue = picture > 0
    if not tissue.any():
        return dict.fromkeys(_NAMES, 0.0)
    lower, median, upper = np.percentile(picture[tissue], [25, 50, 75])
    sharpness = np.median(np.abs(ndimage.laplace(picture))[tissue])
    width = tissue.any(axis=0).sum() / tissue.any(axis=1).sum()
    length = max(picture.shape)  # The viewer shows every picture at about one length.
    values = (tissue.sum() / length**2, width, median, upper - lower, sharpness, length)
    return dict(zip(_NAMES, map(float, values), strict=True))


def picture_notes(real: Sequence[Cues], synthetic: Sequence[Cues]) -> list[str]:
    """A note for each cue that alone tells real pictures from synthetic ones."""
    notes = []
    for name in _NAMES:
        test = stats.mannwhitneyu([each[name] for each in real], [each[name] for each in synthetic])
        # U counts the pairs in which the real image has the greater value.
        share = test.statistic / (len(real) * len(synthetic))
        if max(share, 1 - share) >= _TELLING and test.pvalue < 0.05 / len(_NAMES):
            notes.append(
                f"Picking the breast with {'more' if share > 0.5 else 'less'} {name} finds the "
                f"real one in {max(share, 1 - share):.0%} of pairs."
            )
    return notes


def record_notes(real: Sequence[Record], synthetic: Sequence[Record]) -> list[str]:
    """Notes on what differs between the two sets' records, such as views and compression."""
    notes = []
    views = [Counter(each.view for each in side if each.view) for side in (real, synthetic)]
    if all(views):
        shares = [{view: n / side.total() for view, n in side.items()} for side in views]
        if sum(max(0, s - shares[1].get(view, 0)) for view, s in shares[0].items()) > _MISMATCH:
            notes.append(
                f"The sets differ in their views: real {dict(views[0])}, synthetic "
                f"{dict(views[1])}. real.where.view and synthetic.where.view choose one."
            )
    lossy = [float(np.mean([each.lossy for each in side])) for side in (real, synthetic)]
    if abs(lossy[0] - lossy[1]) > _MISMATCH:
        notes.append(
            f"{lossy[0]:.0%} of real and {lossy[1]:.0%} of synthetic files have lossy compression, "
            "whose blocks may show at high zoom."
        )
    return notes
