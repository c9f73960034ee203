"""The change from one profile to another, in closed form. See docs/explanation/physical.md."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls
from scipy.special import gammaincinv

from mammostyle.models.physical.density import chance_alike
from mammostyle.models.physical.profile import BUSYNESS, CLASSES, DEPTHS_MM, Profile
from mammostyle.models.physical.sampling import FREQUENCIES, WINDOW_MM, Values
from mammostyle.models.physical.tone import tone_curve

KNOTS = 129
GAINS = (0.1, 5.0)
_GRAIN_FROM = 0.6  # Cycles a millimetre. Coarser noise would pass for anatomy.
_GRAIN_OCTAVES = 2.25  # But large pixels have grain this far below their finest band.
_GRAIN_RISE = 1.5  # There, it grows by at most this from one band to the next coarser.
_INDEPENDENT = 0.5  # A band's independent frequencies, over its cycles in a window squared.
_LEAN = 0.25  # A tenth more power than the band before has costs as much as an error of 2.5%.
# Deeper down, a difference in tone is one of glands, not of thickness.
_SHALLOW = np.interp(DEPTHS_MM, [10, 30], [1, 0])


@dataclass(frozen=True, eq=False)
class Change:
    """y = F(depth) · (H * T(x) + L(depth) + N * noise), where * filters.

    Attributes:
        white: The source's grey level at the last of T's knots; the first is at 0.
        tones: T, `[KNOTS]`.
        lift, fade: L and F, `[DEPTHS_MM]`.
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
        tones = tone_curve(levels, source, target)
        lift, fade = _rim(levels, tones, source, target)
        return cls(levels[-1], tones, lift, fade, *_detail(levels, tones, source, target))


def _beyond_chance(square: Values, variance: Values) -> Values:
    """The share of a difference that other patients would not have given too (James and Stein)."""
    return np.asarray(np.maximum(0, 1 - variance / np.maximum(square, 1e-30)))


def _rim(levels: Values, tones: Values, source: Profile, target: Profile) -> tuple[Values, Values]:
    """What the rim lacks after the tone curve, and the share of it that stays if it has more."""
    toned = np.interp(source.values.rim, levels, tones)
    slopes = np.interp(source.values.rim, levels, np.gradient(tones, levels))
    missing = target.values.rim - toned
    variance = (slopes * source.errors.rim) ** 2 + target.errors.rim**2
    real = (1 - chance_alike(source, target)) * _beyond_chance(missing**2, variance)
    missing = np.nan_to_num(_SHALLOW * real * missing)
    above_air = np.fmax(toned - target.background, 1e-6)
    return np.maximum(missing, 0), np.clip(1 + missing / above_air, 0, 1)


def _detail(
    levels: Values, tones: Values, source: Profile, target: Profile
) -> tuple[Values, Values]:
    """Each band's gain H and grain N, from  target = H² · source + N².

    Grain lifts the quiet windows, and gain scales quiet and busy ones alike. Windows are compared
    at equal tone, so that fat is compared with fat.
    """
    ours, theirs, shares = source.values, target.values, np.diff(CLASSES)
    toned, slopes = source.toned_classes(levels, tones)
    partners = np.array([np.interp(toned, theirs.class_tones, e) for e in np.eye(len(toned))])
    before = np.einsum("bcq,c->bq", ours.log_powers + 2 * slopes[:, None], shares)
    after = np.einsum("bcq,c->bq", theirs.log_powers, partners @ shares)
    # Halved, since the mean over classes varies less than each of them.
    errors = np.hypot(*(each.errors.log_powers.mean(axis=(1, 2)) for each in (source, target))) / 2
    gains, grain = np.ones(len(FREQUENCIES)), np.zeros(len(FREQUENCIES))
    finest = FREQUENCIES[np.isfinite(after - before).all(axis=1)].max(initial=0)
    grain_from = np.clip(finest / 2**_GRAIN_OCTAVES, FREQUENCIES[1], _GRAIN_FROM)
    for band, frequency in enumerate(FREQUENCIES):
        if not np.isfinite(difference := after[band] - before[band]).all():
            gains[band] = min(gains[band - 1], 1)  # Finer than one site's pixels.
            continue
        difference *= _beyond_chance(np.mean(difference**2), errors[band] ** 2)
        if frequency < grain_from:
            gains[band] = np.clip(np.exp(difference.mean() / 2), *GAINS)
        else:
            given, wanted = np.exp(before[band]), np.exp(before[band] + difference)
            # A blur that has begun goes on, as every detector's does.
            last, earlier = gains[band - 1], gains[max(band - 2, 0)]
            expected = max(GAINS[0], last * last / earlier) if last < min(1, earlier) else last
            gains[band], grain[band] = _gain_and_grain(given, wanted, expected, frequency)
    # Grain is broad. Coarse power that finer bands lack is anatomy's, and gain must supply it.
    for band in np.flatnonzero(min(_GRAIN_FROM, finest) > FREQUENCIES)[::-1]:
        most = _GRAIN_RISE * grain[band + 1]
        if (excess := grain[band] ** 2 - most**2) > 0:
            power = gains[band] ** 2 + excess / np.exp(before[band].mean())
            gains[band], grain[band] = min(np.sqrt(power), GAINS[1]), most
    return gains, grain


def _gain_and_grain(
    given: Values, wanted: Values, expected: float, frequency: float
) -> tuple[float, float]:
    """By least squares in relative error.

    In a band of nothing but noise, gain and grain look alike, though gain would also brighten every
    speck. So the gain leans towards what is `expected` from the bands before.
    """
    count = _INDEPENDENT * (WINDOW_MM * frequency) ** 2
    # Even pure noise makes some windows quiet and some busy, as a mean of `count` exponentials.
    chance, share = gammaincinv(count, BUSYNESS) / count, 0.0
    for _ in range(3):  # That shows as far as grain has a `share` in the band.
        by_gain, by_grain = given / wanted, wanted[0] * chance**share / wanted
        terms = np.vstack([np.c_[by_gain, by_grain], [_LEAN / expected**2, 0]])
        gain = np.clip(np.sqrt(nnls(terms, np.r_[np.ones(len(given)), _LEAN])[0][0]), *GAINS)
        left = max(0, (1 - gain**2 * by_gain) @ by_grain / (by_grain @ by_grain))
        share = min(1, left * np.median(by_grain))
    return gain, np.sqrt(left * wanted[0])
