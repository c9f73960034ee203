"""The change that takes one profile to another, in closed form. docs/physical.md derives it."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from mammostyle.models.physical.profile import CLASSES, DEPTHS_MM, Profile
from mammostyle.models.physical.sampling import FREQUENCIES, Values

KNOTS = 129
SLOPES = (0.4, 2.5)
"""The tone curve's slope stays within these multiples of its mean slope."""
GAINS = (0.1, 5.0)
_GRAIN_FROM = 0.4  # Cycles a millimetre. Coarser noise would pass for anatomy.
CHANCE=1
GATE=1
POWER=1
MEDIAN=True
QUIET=0
SHALLOW = np.clip((30 - DEPTHS_MM) / 20, 0, 1)


@dataclass(frozen=True, eq=False)
class Change:
    """y = H * (T(x) + R(depth)) + N * noise, where * filters.

    Attributes:
        white: The source's grey level at the last of T's knots; the first is at 0.
        tones: T, `[KNOTS]`.
        lift: R, `[DEPTHS_MM]`.
        gains: H, `[FREQUENCIES]`.
        grain: N, `[FREQUENCIES]`: the root of its power spectral density.
    """

    white: float
    tones: Values
    lift: Values
    fade: Values
    gains: Values
    grain: Values

    @classmethod
    def between(cls, source: Profile, target: Profile) -> "Change":
        """What gives the tissue of `source` the tone, detail, grain and rim of `target`."""
        levels = np.linspace(0, min(1.0, 1.25 * max(source.peak, 1e-6)), KNOTS)
        tones = _tone_curve(levels, source, target)
        rim, detail = (each(levels, tones, source, target) for each in (_rim, _detail))
        return cls(levels[-1], tones, *rim, *detail)


def _beyond_chance(difference: Values, error: Values) -> Values:
    """Shrink a difference by the share of it that other patients would have given too."""
    chance = CHANCE * np.sum(error**2) / max(np.sum(difference**2), 1e-30)
    return np.asarray(difference * max(0.0, 1 - chance**POWER))


def _tone_curve(levels: Values, source: Profile, target: Profile) -> Values:
    ours, theirs = source.values.tones, target.values.tones
    steps = target.values.steps
    error = GATE * np.hypot(source.errors.steps, target.errors.steps)
    aligned = np.interp(steps + _beyond_chance(source.values.steps - steps, error), steps, theirs)
    matched = np.median([ours, theirs, aligned], axis=0) if MEDIAN else aligned
    matched = ours + _beyond_chance(
        matched - ours, np.hypot(source.errors.tones, target.errors.tones)
    )
    # Straight from air to fat, and from gland on at the slope of the upper half.
    middle = len(ours) // 2
    upper = (matched[-1] - matched[middle]) / max(ours[-1] - ours[middle], 1e-9)
    air = min(source.background, ours[0]) - 1e-9, min(target.background, matched[0])
    top = min(matched[-1] + upper * (levels[-1] - ours[-1]), 1.0)
    curve = np.interp(levels, [air[0], *ours, levels[-1] + 1e-9], [air[1], *matched, top])
    usual = max(matched[-2] - matched[1], 1e-9) / max(ours[-2] - ours[1], 1e-9) * levels[1]
    rises = np.diff(curve)
    tissue = (levels[1:] > ours[0]) & (levels[:-1] < ours[-1])
    rises = np.where(
        tissue, rises.clip(*np.multiply(usual, SLOPES)), rises.clip(0, usual * SLOPES[1])
    )
    stiff = np.r_[0, rises.cumsum()]
    return np.asarray(stiff + np.mean(matched - np.interp(ours, levels, stiff)))


def _rim(levels: Values, tones: Values, source: Profile, target: Profile) -> tuple[Values, Values]:
    """What the rim lacks after the tone curve, and the share of it that is left if it has more."""
    toned = np.interp(source.values.rim, levels, tones)
    slopes = np.interp(source.values.rim, levels, np.gradient(tones, levels))
    # Deeper down, a difference is one of glands, not of thickness.
    missing = SHALLOW * (target.values.rim - toned)
    error = SHALLOW * np.hypot(slopes * source.errors.rim, target.errors.rim) + 1e-3
    missing = np.nan_to_num(missing * np.maximum(0, 1 - (error / (np.abs(missing) + 1e-9))**2))
    above_air = np.maximum(np.nan_to_num(toned) - target.background, 1e-6)
    return np.maximum(missing, 0), np.clip(1 + missing / above_air, 0, 1)


def _detail(
    levels: Values, tones: Values, source: Profile, target: Profile
) -> tuple[Values, Values]:
    """Each band's gain H and grain N, from  target = H² · source + N².

    Grain lifts the quiet windows, and gain scales quiet and busy ones alike. Windows are compared
    at equal tone, so that fat is compared with fat.
    """
    ours, theirs = source.values, target.values
    reach = 0.05 * (ours.tones[-1] - ours.tones[0]) + 1e-6
    below, toned, above = (
        np.interp(ours.class_tones + d, levels, tones) for d in (-reach, 0, reach)
    )
    slopes = np.maximum((above - below) / (2 * reach), 1e-6)
    partners = np.array([np.interp(toned, theirs.class_tones, e) for e in np.eye(len(toned))])
    shares = np.diff(CLASSES)
    before = np.einsum("bcq,c->bq", ours.log_powers + 2 * np.log(slopes)[:, None], shares)
    after = np.einsum("bcq,c->bq", theirs.log_powers, partners @ shares)
    errors = np.hypot(*(np.mean(each.errors.log_powers, axis=(1, 2)) for each in (source, target)))
    gains, grain = np.ones(len(FREQUENCIES)), np.zeros(len(FREQUENCIES))
    for band, frequency in enumerate(FREQUENCIES):
        if not np.isfinite(difference := after[band] - before[band]).all():
            gains[band] = min(gains[band - 1], 1)  # Finer than one site's pixels.
            continue
        ratios = np.exp(_beyond_chance(difference, np.full_like(difference, errors[band] / 2)))
        wanted = ratios * np.exp(before[band])
        power = np.exp(np.log(ratios).mean())
        if frequency >= _GRAIN_FROM:
            terms = np.stack([1 / ratios, wanted[0] / wanted], axis=1)
            power = nnls(terms, np.ones(len(terms)))[0][0]
        gains[band] = np.clip(np.sqrt(power), *GAINS)
        if frequency >= _GRAIN_FROM:
            left = (1 - gains[band] ** 2 / ratios) @ terms[:, 1] / (terms[:, 1] @ terms[:, 1])
            grain[band] = np.sqrt(max(left, 0) * wanted[0])
    return gains, grain
