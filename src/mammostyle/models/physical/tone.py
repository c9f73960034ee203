"""The tone curve between two profiles, which leaves a difference in density alone.

Matching quantiles takes every difference between two histograms for the scanners'. But if one
site's breasts are denser, each rank there holds tissue that ranks higher here, by about the same
amount in log odds. That `shift` is estimated, and taken out before quantiles are matched.
"""

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.special import expit, logit, softmax

from mammostyle.models.physical.profile import CLASSES, DEPTHS_MM, RANKS, Profile
from mammostyle.models.physical.sampling import FREQUENCIES, Values

SLOPES = (0.25, 2.5)
"""The curve's slope stays within these multiples of its mean slope."""
_KNEE = 0.7
_SHIFTS = np.linspace(-2, 2, 41)
_LEAST_SHIFT = 0.6  # Smaller ones are found between equal populations too.
_SHARES = np.diff(np.r_[0, (RANKS[1:] + RANKS[:-1]) / 2, 1])
_NO_GLANDS = (DEPTHS_MM >= 1) & (DEPTHS_MM < 5)
_TEXTURE = (FREQUENCIES > 0.15) & (FREQUENCIES < 0.4)  # Where grain and blur are slight.
_TEXTURE_ERROR = 0.06
_COARSEST, _CONTRAST_BY_DENSITY = 3, 0.25


def tone_curve(levels: Values, source: Profile, target: Profile) -> Values:
    """The target's grey level for each of the source's `levels`, which rise evenly from 0."""
    shifted = _shifted(target.values.tones)
    costs = [_strangeness(levels, each, source, target) for each in shifted]
    shift = softmax(-np.array(costs) - _SHIFTS**2 / 2) @ _SHIFTS
    shift *= 1 - (_LEAST_SHIFT / max(abs(shift), _LEAST_SHIFT)) ** 4
    matched = make_interp_spline(_SHIFTS, shifted, k=1)(shift)
    # Bends that other patients would not give too are the patients' own.
    bends = _bends(matched, source, target)
    matched -= bends * min(1, _tone_error(source, target) ** 2 / (_SHARES @ bends**2 + 1e-30))
    alike = _chance_alike(source, target)
    return _through(levels, matched + alike * (source.values.tones - matched), source, target)


def toned_classes(levels: Values, curve: Values, source: Profile) -> tuple[Values, Values]:
    """Where `curve` takes each class of the source's windows, and the logarithm of its slope."""
    reach = 0.05 * source.span
    below, toned, above = (
        np.interp(source.values.class_tones + step, levels, curve) for step in (-reach, 0, reach)
    )
    return toned, np.log(np.maximum((above - below) / (2 * reach), 1e-6))


def _shifted(tones: Values) -> Values:
    """`[_SHIFTS, RANKS]`: the quantiles that a site would have with another density."""
    quantile = make_interp_spline(logit(RANKS), tones, k=1)
    return np.asarray(quantile(logit(RANKS) + _SHIFTS[:, None]).clip(0, 1))


def _tone_error(source: Profile, target: Profile) -> float:
    """By how much other patients' tones would differ, once their density is allowed for."""
    between_samples = np.sqrt(_SHARES @ (source.errors.tones**2 + target.errors.tones**2))
    return float(0.4 * between_samples + 0.01 * target.span)


def _bends(matched: Values, source: Profile, target: Profile) -> Values:
    """`matched`, less the power of the source's quantiles that comes nearest."""
    x, y = source.values.tones + 0.01 * source.span, matched + 0.01 * target.span
    terms = np.stack([np.ones_like(x), np.log(np.maximum(x, 1e-9))], axis=1)
    weights = _SHARES**0.25 * y
    fitted = terms @ np.linalg.lstsq(terms * weights[:, None], weights * np.log(y))[0]
    return np.asarray(y - np.exp(fitted))


def _strangeness(levels: Values, matched: Values, source: Profile, target: Profile) -> float:
    """How unlike a scanner it would be to turn the source's quantiles into `matched`.

    A scanner's curve is smooth, and where it stretches tones most it stretches texture most. Each
    miss costs log(1 + z²), so that one which no shift mends has no say.
    """
    ours, theirs = source.values, target.values
    crooked = (
        _SHARES @ _bends(matched, source, target) ** 2 / (_tone_error(source, target) / 3) ** 2
    )

    toned, slopes = toned_classes(levels, _through(levels, matched, source, target), source)
    before, after = (each.log_powers[_TEXTURE].mean(axis=(0, 2)) / 2 for each in (ours, theirs))
    gains = np.nan_to_num(np.interp(toned, theirs.class_tones, after) - before - slopes)
    shares = np.diff(CLASSES)
    uneven = shares @ (gains - shares @ gains) ** 2 / _TEXTURE_ERROR**2
    return float(np.log1p([crooked, uneven]).sum())


def _chance_alike(source: Profile, target: Profile) -> float:
    """That the sites have one tone curve: density explains their quantiles, and their rims agree.

    The tissue just under the skin has no glands, and runs from air to fat as a grey wedge does.
    Nor do sites share a curve if their coarsest detail differs by more than density explains.
    """
    ours, theirs = source.values, target.values
    # Both ways, since a fatty site's quantiles say little about dense tissue.
    misfit = min(
        np.min(
            (_shifted(b.values.tones) - a.values.tones) ** 2 @ _SHARES / _tone_error(a, b) ** 2
            + (_SHIFTS / 1.2) ** 2
        )
        for a, b in ((source, target), (target, source))
    )
    error = np.hypot(source.errors.rim, target.errors.rim) + 0.005 * target.span
    # A rim that is out of sight counts as one that differs by chance.
    rim = np.nan_to_num(((theirs.rim - ours.rim) / error)[_NO_GLANDS] ** 2, nan=1).mean()
    before, after = (each.log_powers[:_COARSEST].mean() / 2 for each in (ours, theirs))
    contrast = ((after - before) / _CONTRAST_BY_DENSITY) ** 4
    return float(expit(4 - (misfit + 1.5 * rim + contrast) / 2))


def _through(levels: Values, matched: Values, source: Profile, target: Profile) -> Values:
    """A curve from the source's quantiles to `matched`, within `SLOPES`."""
    ours = source.values.tones
    # Straight from air to fat, and from gland on at the slope of the upper half.
    middle = len(ours) // 2
    upper = (matched[-1] - matched[middle]) / max(ours[-1] - ours[middle], 1e-9)
    air = min(source.background, ours[0]) - 1e-9, min(target.background, matched[0])
    last = max(levels[-1], ours[-1]) + 1e-9
    onward = upper * (last - ours[-1])
    top = matched[-1] + np.clip(1 - matched[-1], SLOPES[0] * onward, onward)
    rises = np.diff(np.interp(levels, [air[0], *ours, last], [air[1], *matched, top]))
    usual = max(matched[-2] - matched[1], 1e-9) / source.span * levels[1]
    tissue = (levels[1:] > ours[0]) & (levels[:-1] < ours[-1])
    stiff = np.r_[0, rises.clip(tissue * usual * SLOPES[0], usual * SLOPES[1]).cumsum()]
    curve = stiff + _SHARES @ (matched - np.interp(ours, levels, stiff))
    # A shoulder, or the brightest lesions would be cut off at white.
    squeeze = (1 - _KNEE) / (max(curve[-1], 1) - _KNEE)
    return np.asarray(np.minimum(curve, _KNEE + squeeze * (curve - _KNEE)))
