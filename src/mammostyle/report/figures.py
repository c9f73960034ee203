"""The tone curve, the spectra, and the paper's figures 1 to 3."""

import base64
import io
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from mammostyle.evaluation.results import Curves
from mammostyle.report.glossary import CONTENT

_CORRELATED = ("ssim", "psnr", "mse", "fsim", "cw_ssim", "cw_ssim_fine", "cw_ssim_1d", "dists")
BLUE, ORANGE, _GREY = "#1f5f9e", "#d9822b", "#8a94a0"
_SIZE = (4.4, 3.1)  # Inches, at which the labels can be read on a phone.


@dataclass(frozen=True)
class Plot:
    """A figure as a data URI."""

    uri: str
    left_out: int
    """Images with an infinite or undefined value."""


def spearman(per_image: pd.DataFrame) -> pd.DataFrame:
    """Rank correlations among the scores that vary. An infinite PSNR ranks highest."""
    varying = [name for name in _CORRELATED if name in per_image and per_image[name].nunique() > 1]
    # pandas drops infinities from a correlation, but ranks them.
    ranks = per_image[varying].rank().rename(columns=lambda name: CONTENT[name].label)
    return ranks.corr(method="spearman")


def shade(correlation: float) -> str:
    """A correlation's background colour, pale enough for black text."""
    return to_hex(colormaps["RdBu"](0.5 + 0.27 * np.nan_to_num(correlation)))


def psnr_against_ssim(per_image: pd.DataFrame) -> Plot | None:
    """A scatter plot with a point for each image; None without finite values."""
    points = _finite(per_image, "ssim", "psnr")
    if points.empty:
        return None
    figure = Figure(figsize=_SIZE)
    _scatter(tidy(figure.subplots(), "SSIM", "PSNR, dB"), points)
    return Plot(svg_uri(figure), len(per_image) - len(points))


def shifts(per_image: pd.DataFrame) -> Plot | None:
    """A point for each image's shift; None without any."""
    points = _finite(per_image, "shift_columns", "shift_rows")
    if points.empty:
        return None
    figure = Figure(figsize=_SIZE)
    axes = tidy(figure.subplots(), "Shift to the right, px", "Shift down, px")
    _scatter(axes, points)
    reach = max(1.0, 1.1 * points.abs().max().max())
    axes.set(xlim=(-reach, reach), ylim=(reach, -reach), aspect="equal")
    axes.axhline(0, color=_GREY, linewidth=0.5, zorder=0)
    axes.axvline(0, color=_GREY, linewidth=0.5, zorder=0)
    return Plot(svg_uri(figure), len(per_image) - len(points))


def before_and_after_registration(per_image: pd.DataFrame) -> dict[str, str]:
    """The histograms of SSIM and of PSNR, by label, where they have finite values."""
    found = {}
    for name, label in (("ssim", "SSIM"), ("psnr", "PSNR, dB")):
        pairs = _finite(per_image, f"{name}_cropped", f"{name}_registered").to_numpy()
        if len(pairs):
            figure = Figure(figsize=_SIZE)
            axes = tidy(figure.subplots(), label, "Images")
            # The margin gives equal values a range that can be cut into bins.
            edges = np.linspace(pairs.min() - 1e-3, pairs.max() + 1e-3, 41)
            before, after = (np.histogram(column, edges)[0] for column in pairs.T)
            axes.stairs(before, edges, fill=True, color=ORANGE, alpha=0.45, label="Before")
            axes.stairs(after, edges, color=BLUE, linewidth=1.5, label="Registered")
            axes.legend(frameon=False, fontsize=9)
            found[name.upper()] = svg_uri(figure)
    return found


def tone_curve(curves: Curves) -> str | None:
    """The translation's grey levels against the source's."""
    if not curves:
        return None
    figure = Figure(figsize=_SIZE)
    axes = tidy(figure.subplots(), "Grey level in the source", "In the translation")
    axes.plot([0, 1], [0, 1], color=_GREY, linewidth=1, linestyle="--", label="No change")
    levels = curves["source"]
    axes.fill_between(levels, curves["low"], curves["high"], color=BLUE, alpha=0.18, linewidth=0)
    axes.plot(levels, curves["median"], color=BLUE, linewidth=2, label="Translation")
    axes.set(xlim=(0, 1), ylim=(0, 1))
    axes.legend(frameon=False, fontsize=9)
    return svg_uri(figure)


def spectra(curves: Curves) -> str | None:
    """The power of source, translation and target against the size of detail."""
    if not curves:
        return None
    figure = Figure(figsize=_SIZE)
    axes = tidy(figure.subplots(), "Size of detail, px", "Power, dB")
    sizes = 1 / np.array(curves["frequency"])
    for name, colour, line in (
        ("source", _GREY, "--"),
        ("target", ORANGE, "-"),
        ("translation", BLUE, "-"),
    ):
        if name in curves:
            power = 10 * np.log10(curves[name])
            axes.plot(np.log2(sizes), power, line, color=colour, lw=2, label=name.capitalize())
    octaves = range(1, int(np.log2(sizes[0])) + 1)
    axes.set_xticks(octaves, [str(2**octave) for octave in octaves])
    axes.invert_xaxis()
    axes.legend(frameon=False, fontsize=9)
    return svg_uri(figure)


def tidy(axes: Axes, x_label: str, y_label: str) -> Axes:
    """Label `axes`, and give them the report's style."""
    axes.set_xlabel(x_label, parse_math=False)
    axes.set_ylabel(y_label, parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(_GREY)
    axes.tick_params(color=_GREY, labelsize=9)
    return axes


def _finite(per_image: pd.DataFrame, *names: str) -> pd.DataFrame:
    values = per_image[list(names)].astype(float)
    return values[np.isfinite(values).all(axis=1)]


def _scatter(axes: Axes, points: pd.DataFrame) -> None:
    # Rasterised, so that the page's size does not grow with the number of images.
    x, y = points.to_numpy().T
    axes.scatter(x, y, s=12, color=BLUE, alpha=0.4, linewidths=0, rasterized=True)


def svg_uri(figure: Figure) -> str:
    """The figure as an SVG data URI, without a date."""
    figure.tight_layout()
    file = io.BytesIO()
    figure.savefig(file, format="svg", dpi=150, metadata={"Date": None, "Creator": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(file.getvalue()).decode()}"
