"""Pick the breast out of all that is brighter than air, by its shape.

All arrays are reduced images with the chest wall on the left, as in `borders`.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from mammostyle.imaging.borders import BRIGHT, Tone, beyond_film, film_borders, glow
from mammostyle.imaging.morphology import (
    Mask,
    areas,
    closed,
    dilated,
    eroded,
    margin,
    opened,
    parts_of,
    touching,
)

# Lengths, as shares of the long side.
_BODY = 0.05  # The radius of a disc that fits in a breast but not in a label.
_STROKE = 0.006  # The radius of a disc that fits in a nipple but not in a letter.
_NIPPLE = 0.08  # How far a nipple may stand out.
_FOLD = 0.16  # How far a fold of skin may stand out from the chest wall.
_RINGING = 0.05  # The tone that JPEG leaves beside an edge.


def certainty(tone: Tone, matter: Mask, white: Mask) -> NDArray[np.uint8]:
    """2 within the breast, 1 on its outline, where a block is part air, and 0 elsewhere."""
    borders = film_borders(tone, ~matter)
    leaked = glow(tone * ~borders, matter, round(_FOLD * max(tone.shape)))
    breast = _breast(tone, matter & ~borders, white, leaked)
    level = eroded(breast, 1).astype(np.uint8) + dilated(breast, 1)
    return np.asarray(level * ~(borders | _foreign_white(tone, white, breast)))


def _breast(tone: Tone, matter: Mask, white: Mask, leaked: Mask) -> Mask:
    """The body of the breast, with the nipple and the folds of skin that grow from it."""
    side = max(matter.shape)
    stroke = max(1, round(_STROKE * side))
    overlay = _white_in_air(tone, matter, white)
    body = _body(matter & ~leaked, overlay)
    if not body.any():
        return matter

    # On film, the inframammary fold fades into the glow.
    matter = matter & (~leaked | dilated(body, _BODY * side))

    # Letters are thinner than a nipple. White ones may be bold, so white must be twice as thick.
    whole = body | matter
    solid = opened(whole & (~overlay | opened(whole, 2 * stroke + 1)), stroke)
    near_wall = np.arange(matter.shape[1]) < _FOLD * side
    folds = touching(whole & near_wall, body) & solid & ~touching(overlay, overlay & ~near_wall)
    bumps = solid & ~dilated(body, 1) & ~near_wall
    bumps &= ~touching(bumps, ~dilated(body, _NIPPLE * side))
    # A nipple's neck may be too thin to show.
    bumps = _without_lettering(touching(bumps, dilated(body, 5 * stroke)), tone)
    breast = closed(body | (matter & dilated(body | folds | bumps, 1)), 3 * stroke)

    return ~touching(~breast, _open_edges(breast))  # Fat may be as black as air.


def _body(matter: Mask, overlay: Mask) -> Mask:
    """Where a large disc can roam. Of several such places, those half as large as the largest."""
    radius = round(_BODY * max(matter.shape))
    gaps = ~matter | overlay
    solid = ~touching(gaps, overlay | eroded(gaps, radius) | _open_edges(gaps))
    while radius and not eroded(solid, 1.5 * radius).any():
        radius //= 2
    sizes = areas(eroded(solid, radius))
    return dilated(sizes > sizes.max() / 2, radius)


def _open_edges(image: Mask) -> Mask:
    """The three edges that air can reach."""
    edges = margin(image.shape)
    edges[1:-1, 0] = False
    return edges


def _white_in_air(tone: Tone, matter: Mask, white: Mask) -> Mask:
    """White things that lie mostly nearer to air than to grey tissue, with their blurred rims."""
    tissue = opened(closed(matter & ~white & (tone > _RINGING), 1), 2)
    things = dilated(white & ~tissue, 2)
    tissue, air = tissue & ~things, ~matter & ~things
    air[:, : round(_BODY * max(air.shape))] = False  # Black there may be padding.
    if not ((things & dilated(air, 1)).any() and tissue.any()):
        return np.zeros_like(white)
    nearest = ndimage.distance_transform_edt(
        ~(tissue | air), return_distances=False, return_indices=True
    )
    in_air = things & air[tuple(nearest)]
    return np.asarray(in_air & _mostly(things, in_air, 0.6))


def _mostly(mask: Mask, where: Mask, share: float) -> Mask:
    """The connected components of `mask` that have more than `share` of their area in `where`."""
    parts = parts_of(mask)
    chosen = np.bincount(parts[mask], where[mask] - share, minlength=1) > 0
    return np.asarray(chosen[parts])


def _without_lettering(bumps: Mask, tone: Tone) -> Mask:
    """Blur or JPEG joins letters into a bump, but its brightness still lies in fine strokes."""
    parts, kept = parts_of(bumps), bumps.copy()
    for index, bounds in enumerate(ndimage.find_objects(parts), start=1):
        size = max(3, round(np.sqrt(np.count_nonzero(parts[bounds] == index)) / 3))
        box = tuple(slice(max(0, each.start - size), each.stop + size) for each in bounds)
        bump = parts[box] == index
        if ndimage.grey_opening(tone[box], size)[bump].sum() < 0.4 * tone[box][bump].sum():
            kept[box] &= ~bump
    return kept


def _foreign_white(tone: Tone, white: Mask, breast: Mask) -> Mask:
    """White that reaches into the breast from outside, unless it merges with bright tissue."""
    foreign = _mostly(white, ~dilated(breast, 1), 1 / 3)
    if not (foreign & dilated(breast, 1)).any():
        return beyond_film(tone, white)
    inner = breast & ~margin(white.shape)
    bright = inner & (white | (tone > BRIGHT))
    broad = touching(bright, eroded(bright, _BODY / 2 * max(white.shape))) & eroded(inner, 2)
    return (foreign & ~broad) | beyond_film(tone, white)
