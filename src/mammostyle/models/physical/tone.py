"""The tone curve between two profiles: matched quantiles, less what the patients explain."""

import numpy as np
from scipy.optimize import isotonic_regression

from mammostyle.models.physical.density import at_equal_density, chance_alike, tone_error
from mammostyle.models.physical.profile import RANKS, SHARES, Profile
from mammostyle.models.physical.sampling import Values

SLOPES = (0.25, 2.5)
"""The curve's slope stays within these multiples of its usual slope."""
# Other patients put rims less far apart. Beyond that, a rim says nothing about the curve.
_RIM_IS_PROCESSED = 0.11, 0.2
_SHOULDER = 0.2  # Its width, over how far the curve would pass white.
_STRAIGHTEN = 0.6  # How far the curve may move towards a parabola, in errors of tone.
_ERRATIC = 4.0  # A quantile counts half if its error is this many times the usual one.


def tone_curve(levels: Values, source: Profile, target: Profile) -> Values:
    """The target's grey level for each of the source's `levels`, which rise evenly from 0."""
    # One share for both, or a site of small breasts would seem darker. A crop has no rim.
    share = float(np.sqrt(source.values.outer_share * target.values.outer_share))
    inner, backward = at_equal_density(source, target), at_equal_density(target, source)
    apart = max(_rims_apart(source, target, inner), _rims_apart(target, source, backward))
    share *= np.interp(apart, _RIM_IS_PROCESSED, [1, 0])
    # A mask may take in air along the chest wall, which must not be painted as tissue.
    above_air = np.maximum(source.values.tones - source.background, 0)
    inner = np.minimum(inner, target.background + SLOPES[1] * above_air * target.span / source.span)
    ours = _with_rim(source.values.tones, source.values.outer_tones, share)
    matched = _with_rim(inner, target.values.outer_tones, share)
    errors = source.errors.tones / source.span + target.errors.tones / target.span
    matched = _steadied(ours, matched, errors)
    # Bends that other patients would not give too are the patients' own.
    terms, weights = np.vander((ours - ours[0]) / source.span, 3), SHARES**0.5
    bends = matched - terms @ np.linalg.lstsq(terms * weights[:, None], weights * matched)[0]
    chance = _STRAIGHTEN * tone_error(source, target)
    bends *= min(1, chance / np.sqrt(SHARES @ bends**2 + 1e-30))
    most = (matched - matched[0]) / 4  # Near the air, all patients are alike.
    matched -= bends.clip(-most, most)
    matched += chance_alike(source, target) * (ours - matched)
    return _through(levels, ours, matched, source.background, target.background)


def _rims_apart(source: Profile, target: Profile, inner: Values) -> float:
    """By how much of the target's span the curve to `inner` misses its rim."""
    ours, theirs = source.values, target.values
    misses = np.interp(ours.outer_tones, ours.tones, inner) - theirs.outer_tones
    known = ours.outer_tones > np.interp(0.02, RANKS, ours.tones)
    return float(np.sqrt(SHARES @ (known * misses**2)) / target.span)


def _with_rim(inner: Values, outer: Values, share: float) -> Values:
    """The quantiles of the whole breast, from those of its two zones."""
    tones = np.sort(np.r_[inner, outer])
    below = [np.interp(tones, each, RANKS, 0, 1) for each in (inner, outer)]
    return np.asarray(np.interp(RANKS, (1 - share) * below[0] + share * below[1], tones))


def _steadied(ours: Values, matched: Values, errors: Values) -> Values:
    """`matched`, drawn to the upper half's line from the first quantile that patients disagree on.

    The brightest tones are lesions, clips and implants, and a site may have more of those.
    """
    upper = RANKS >= 0.5
    doubt = np.maximum.accumulate(errors * upper) / (_ERRATIC * np.median(errors) + 0.01)
    trust = 1 / (1 + doubt**4)
    terms, weights = np.vander(ours, 2), np.sqrt(SHARES * trust * upper)
    line = terms @ np.linalg.lstsq(terms * weights[:, None], weights * matched)[0]
    return np.asarray(line + trust * (matched - line))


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
    usual = np.sqrt(np.cov(matched, aweights=SHARES) / (np.cov(ours, aweights=SHARES) + 1e-18))
    weights = np.gradient(np.interp(levels, ours, RANKS)) + 1e-4
    # A slope stays below a bound if what the curve lacks of that line keeps rising, and vice versa.
    steepest = SLOPES[1] * usual * levels
    wanted = steepest - isotonic_regression(steepest - wanted, weights=weights).x
    flattest = min(SLOPES[0] * usual, 1 / last) * np.maximum(levels, min(air, ours[0]))
    rest, cap = isotonic_regression(wanted - flattest, weights=weights).x, 1 - flattest[-1]
    # A shoulder that still rises, or the brightest lesions would be cut off at white.
    width = max(_SHOULDER * (rest[-1] - cap), 1e-9)
    rest = -width * np.logaddexp(-rest / width, -cap / width)
    return np.asarray(flattest + np.maximum(rest, -flattest[0]))
