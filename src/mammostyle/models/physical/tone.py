"""The tone curve between two profiles, which leaves a difference in density alone.

Matching quantiles takes every difference between two histograms for the scanners'. But if one
site's breasts are denser, each rank there holds tissue that ranks higher here, by about the same
amount in log odds. That `shift` is estimated, and taken out before quantiles are matched. The rim
has few glands, so it is matched as it is.
"""

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.optimize import isotonic_regression
from scipy.special import expit, logit, softmax

from mammostyle.models.physical.profile import CLASSES, DEPTHS_MM, RANKS, Profile
from mammostyle.models.physical.sampling import FREQUENCIES, Values

SLOPES = (0.25, 2.5)
"""The curve's slope stays within these multiples of its usual slope."""
_SHOULDER = 0.2  # Its width, over how far the curve would pass white.
_STRAIGHTEN = 0.6  # How far the curve may move towards a parabola, in errors of tone.
_SHIFTS = np.linspace(-2, 2, 41)
_LEAST_SHIFT = 0.6  # Smaller ones are found between equal populations too.
_SHARES = np.diff(np.r_[0, (RANKS[1:] + RANKS[:-1]) / 2, 1])
_NO_GLANDS = (DEPTHS_MM >= 1) & (DEPTHS_MM < 5)
_TEXTURE = (FREQUENCIES > 0.15) & (FREQUENCIES < 0.4)  # Where grain and blur are slight.
_TEXTURE_ERROR = 0.06
_COARSEST, _CONTRAST_BY_DENSITY = 3, 0.25


def tone_curve(levels: Values, source: Profile, target: Profile) -> Values:
    """The target's grey level for each of the source's `levels`, which rise evenly from 0."""
    # One share for both, or a site of small breasts would seem darker. A crop has no rim.
    share = float(np.sqrt(source.values.outer_share * target.values.outer_share))
    ours = _with_rim(source.values.tones, source.values.outer_tones, share)
    inner = _shifted(target.values.tones, _density_shift(source, target))
    matched = _with_rim(inner, target.values.outer_tones, share)
    # Bends that other patients would not give too are the patients' own.
    bends = matched - np.polynomial.Polynomial.fit(ours, matched, 2, w=_SHARES**0.5)(ours)
    chance = _STRAIGHTEN * _tone_error(source, target)
    bends *= min(1, chance / np.sqrt(_SHARES @ bends**2 + 1e-30))
    most = (matched - matched[0]) / 4  # Near the air, all patients are alike.
    matched -= bends.clip(-most, most)
    matched += chance_alike(source, target) * (ours - matched)
    return _through(levels, ours, matched, source.background, target.background)


def _with_rim(inner: Values, outer: Values, share: float) -> Values:
    """The quantiles of the whole breast, from those of its two zones."""
    tones = np.sort(np.r_[inner, outer])
    below = [np.interp(tones, each, RANKS, 0, 1) for each in (inner, outer)]
    return np.asarray(np.interp(RANKS, (1 - share) * below[0] + share * below[1], tones))


def _density_shift(source: Profile, target: Profile) -> float:
    """What gives the target the quantiles that it would have with the source's patients."""
    costs = [_strangeness(each, source, target) for each in _shifted(target.values.tones)]
    shift = float(softmax(-np.array(costs) - _SHIFTS**2 / 2) @ _SHIFTS)
    return shift * (1 - (_LEAST_SHIFT / max(abs(shift), _LEAST_SHIFT)) ** 4)


def toned_classes(levels: Values, curve: Values, source: Profile) -> tuple[Values, Values]:
    """Where `curve` takes each class of the source's windows, and the logarithm of its slope."""
    reach = 0.05 * source.span
    below, toned, above = (
        np.interp(source.values.class_tones + step, levels, curve) for step in (-reach, 0, reach)
    )
    return toned, np.log(np.maximum((above - below) / (2 * reach), 1e-6))


def _shifted(tones: Values, shifts: Values | float = _SHIFTS) -> Values:
    """`[RANKS]` for each of `shifts`: the quantiles that a site would have with another density."""
    quantile = make_interp_spline(logit(RANKS), tones, k=1)
    return np.asarray(quantile(np.add.outer(shifts, logit(RANKS))).clip(0, 1))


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


def _strangeness(matched: Values, source: Profile, target: Profile) -> float:
    """How unlike a scanner it would be to turn the source's quantiles into `matched`.

    A scanner's curve is smooth, and where it stretches tones most it stretches texture most. Each
    miss costs log(1 + z²), so that one which no shift mends has no say.
    """
    ours, theirs = source.values, target.values
    crooked = (
        _SHARES @ _bends(matched, source, target) ** 2 / (_tone_error(source, target) / 3) ** 2
    )

    toned, slopes = toned_classes(ours.tones, matched, source)
    before, after = (each.log_powers[_TEXTURE].mean(axis=(0, 2)) / 2 for each in (ours, theirs))
    gains = np.nan_to_num(np.interp(toned, theirs.class_tones, after) - before - slopes)
    shares = np.diff(CLASSES)
    uneven = shares @ (gains - shares @ gains) ** 2 / _TEXTURE_ERROR**2
    return float(np.log1p([crooked, uneven]).sum())


def chance_alike(source: Profile, target: Profile) -> float:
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
    error = np.hypot(source.errors.rim, target.errors.rim) + 0.01 * target.span
    # A rim that is out of sight counts as one that differs by chance.
    rim = np.nan_to_num(((theirs.rim - ours.rim) / error)[_NO_GLANDS] ** 2, nan=1).mean()
    before, after = (each.log_powers[:_COARSEST].mean() / 2 for each in (ours, theirs))
    contrast = ((after - before) / _CONTRAST_BY_DENSITY) ** 4
    return float(expit(4 - 0.3 * misfit - 2.5 * rim - contrast))


def _through(levels: Values, ours: Values, matched: Values, air: float, new_air: float) -> Values:
    """The curve within `SLOPES` that comes nearest to taking `ours` to `matched`."""
    # Straight from air to fat, and from gland on at the slope of the upper half.
    middle = len(ours) // 2
    upper = (matched[-1] - matched[middle]) / max(ours[-1] - ours[middle], 1e-9)
    last = max(levels[-1], ours[-1]) + 1e-9
    top = matched[-1] + upper * (last - ours[-1])
    wanted = np.interp(
        levels, [min(air, ours[0]) - 1e-9, *ours, last], [min(new_air, matched[0]), *matched, top]
    )
    usual = np.sqrt(np.cov(matched, aweights=_SHARES) / (np.cov(ours, aweights=_SHARES) + 1e-18))
    weights = np.gradient(np.interp(levels, ours, RANKS)) + 1e-4
    steepest = SLOPES[1] * usual * levels
    wanted = steepest - isotonic_regression(steepest - wanted, weights=weights).x
    flattest = SLOPES[0] * usual * np.maximum(levels, ours[0])
    rest, cap = isotonic_regression(wanted - flattest, weights=weights).x, 1 - flattest[-1]
    # A shoulder that still rises, or the brightest lesions would be cut off at white.
    width = max(_SHOULDER * (rest[-1] - cap), 1e-9)
    rest = -width * np.logaddexp(-rest / width, -cap / width)
    return np.asarray(flattest + np.maximum(rest, -flattest[0]))
