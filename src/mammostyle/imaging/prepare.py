"""From a file to a masked, oriented and normalised image."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mammostyle.errors import UserError
from mammostyle.imaging.geometry import Geometry, Shape, extent, resize_mask
from mammostyle.imaging.header import MAX_PIXELS, Header, UnusableImage
from mammostyle.imaging.intensity import IntensityRange
from mammostyle.imaging.mask import (
    air_is_bright,
    breast_mask,
    chest_wall_is_right,
    otsu_mask,
    reduced,
)
from mammostyle.imaging.read import Mammogram, read_mammogram
from mammostyle.imaging.voi import parse_window

PAPER_SIDE = 2224
_PAPER_WINDOWS = 9  # 2224 = 256 + 8 × 246
_PLAUSIBLE_AREA = (0.04, 0.97)
_PLAUSIBLE_LENGTH_MM = (10, 600)  # The largest detectors and films are 300 mm long.
_INVERTED = (
    "looks inverted (bright air, dark tissue); "
    "save it with bright tissue, or correct a DICOM's PhotometricInterpretation"
)
_JPEG_RINGING = 0.2  # Of the contrast.
_SAMPLED_SIDE = 1024
_CHOICES = {
    "mask": ("breast", "otsu", "none"),
    "orient": ("pixels", "tag", "none"),
    "normalise": ("minmax", "percentile"),
    "fit": ("pad", "crop", "resize", "none"),
}


@dataclass(frozen=True)
class Preprocessing:
    """The `data` keys that turn a file into patches; the defaults follow Ahmed et al. (2025).

    conf/data/paper.yaml describes each key.
    """

    window: str | int = "none"
    mask: str = "breast"
    orient: str = "pixels"
    spacing_mm: float | None = None
    long_side: int | None = None
    normalise: str = "minmax"
    fit: str = "pad"
    patch_size: int = 256
    stride: int = 246
    min_tissue: float = 0.99
    equalise: bool = True
    enlarge: bool = False

    def __post_init__(self) -> None:
        parse_window(self.window, "data.window")
        for key, choices in _CHOICES.items():
            if (value := getattr(self, key)) not in choices:
                raise UserError(f"data.{key}={value} is unknown; choose {', '.join(choices)}.")
        _check_number("patch_size", self.patch_size, 1, 10_000, whole=True)
        _check_number("stride", self.stride, 1, 10_000, whole=True)
        _check_number("min_tissue", self.min_tissue, 0, 1)
        if self.spacing_mm is not None:
            _check_number("spacing_mm", self.spacing_mm, 0.01, 10)
        if self.long_side is not None:
            _check_number("long_side", self.long_side, self.patch_size, 10_000, whole=True)
        for key in ("equalise", "enlarge"):
            if not isinstance(value := getattr(self, key), bool):
                raise UserError(f"data.{key}={value} must be true or false.")
        if self.fit == "resize" and (self.spacing_mm or self.long_side):
            raise UserError(
                f"data.fit=resize sets the long side to {PAPER_SIDE}; choose another fit, or set "
                "data.spacing_mm=null and data.long_side=null."
            )


@dataclass(frozen=True, eq=False)
class Prepared:
    """An image ready to be cut into patches.

    Attributes:
        pixels: `[H, W]` in [0, 1]; 0 outside `mask`.
        geometry: Leads from the file's pixels to these, and back.
        warnings: Without the path, so that equal ones can be counted.
        intensity_range: The grey levels of the image as it was read.
        window: The display window that was applied.
        spacing_mm: The side of a pixel after resampling, where known.
    """

    pixels: NDArray[np.float32]
    mask: NDArray[np.bool_]
    geometry: Geometry
    warnings: tuple[str, ...] = ()
    intensity_range: IntensityRange = field(default_factory=IntensityRange)
    window: str = "none"
    spacing_mm: float | None = None

    def patch(self, row: int, column: int, size: int) -> NDArray[np.float32]:
        """`[size, size]` in [0, 1], from its first row and column."""
        return self.pixels[row : row + size, column : column + size]


@dataclass(frozen=True, eq=False)
class Located:
    """An image whose breast has been found, but whose pixels are still as they were read.

    A few patches can be had from it without preparing all the rest. `mask` and `patch` are those
    of `whole`, and the fields after `tissue` are as in `Prepared`.

    Attributes:
        name: The file, for messages.
        breast: What `data.mask` takes for the breast.
        tissue: What a translated image keeps. Otsu's mask would lose fat, and keep labels.
    """

    name: str
    as_read: NDArray[np.float32]
    breast: NDArray[np.bool_]
    tissue: NDArray[np.bool_]
    geometry: Geometry
    warnings: tuple[str, ...]
    intensity_range: IntensityRange
    window: str
    spacing_mm: float | None

    @cached_property
    def mask(self) -> NDArray[np.bool_]:
        """The breast in the prepared image's frame, `[H, W]`."""
        return self.geometry.apply_mask(self.breast)

    @cached_property
    def whole(self) -> Prepared:
        """The whole image, prepared."""
        pixels = self.geometry.apply(_normalised(self.as_read, self.breast, self.intensity_range))
        return Prepared(
            pixels=np.clip(pixels, 0, 1) * self.mask if self._resampled else pixels,
            mask=self.mask,
            geometry=self.geometry,
            warnings=self.warnings,
            intensity_range=self.intensity_range,
            window=self.window,
            spacing_mm=self.spacing_mm,
        )

    def patch(self, row: int, column: int, size: int) -> NDArray[np.float32]:
        """As `Prepared.patch`, but preparing the whole image only if it is resampled."""
        if self._resampled:
            return self.whole.patch(row, column, size)
        top, left = self.geometry.corner
        frame = replace(self.geometry, shape=(size, size), corner=(top + row, left + column))
        pixels, mask = frame.apply(self.as_read), frame.apply_mask(self.breast)
        return _normalised(pixels, mask, self.intensity_range)

    def framed(self, settings: Preprocessing) -> "Located":
        """At the same scale, but in the frame that `settings.fit` asks for."""
        resampled, corner = self.geometry.resampled, (0, 0)
        if settings.fit == "crop":
            mirrored = self.breast[:, ::-1] if self.geometry.flipped else self.breast
            corner = _crop_corner(resize_mask(mirrored, resampled))
        shape = _frame_shape(resampled, settings)
        return replace(self, geometry=replace(self.geometry, shape=shape, corner=corner))

    @property
    def _resampled(self) -> bool:
        return self.geometry.resampled != self.geometry.original


def prepare(
    path: str | Path,
    settings: Preprocessing,
    *,
    side: str | None = None,
    spacing_mm: float | None = None,
) -> Prepared:
    """Read and prepare one image. `side` ("L" or "R") and `spacing_mm` outrank its header."""
    return locate(path, settings, side=side, spacing_mm=spacing_mm).whole


def locate(
    path: str | Path,
    settings: Preprocessing,
    *,
    side: str | None = None,
    spacing_mm: float | None = None,
) -> Located:
    """Read one image, and decide how `prepare` will move and scale its pixels."""
    image = read_mammogram(path, window=settings.window)
    side, spacing_mm = side or image.header.side, spacing_mm or image.header.spacing_mm
    return _locate(str(path), image, settings, side, spacing_mm)


def locate_pixels(
    pixels: NDArray[np.float32], settings: Preprocessing, spacing_mm: float | None = None
) -> Located:
    """`locate` for `[H, W]` values in [0, 1] with bright tissue."""
    header = Header("tiff", pixels.shape[0], pixels.shape[1], bits=32, fingerprint="")
    image = Mammogram(pixels, np.zeros(pixels.shape, dtype=bool), header, "none", pixels)
    return _locate("The image", image, settings, None, spacing_mm)


def _locate(
    name: str, image: Mammogram, settings: Preprocessing, side: str | None, spacing_mm: float | None
) -> Located:
    if _looks_like_a_mask(image):
        raise UnusableImage(name, "looks like a mask, not a mammogram: it has only two grey levels")
    original = (image.pixels.shape[0], image.pixels.shape[1])
    resampled = resampled_shape(name, original, spacing_mm, settings)
    small = reduced(image.unwindowed)
    if air_is_bright(small):
        raise UnusableImage(name, _INVERTED)
    mask = _mask(image, small, settings.mask)
    breast = mask if settings.mask == "breast" else _mask(image, small, "breast")
    warnings = _area_warnings(mask)
    if settings.orient == "tag" and side:
        flipped = side == "R"
    elif settings.orient == "none":
        flipped = False
    else:
        if settings.orient == "tag":
            warnings.append("side unknown, so oriented by its pixels")
        # The plainer masks keep labels and borders, which would mislead.
        flipped = chest_wall_is_right(breast)
    return Located(
        name=name,
        as_read=image.pixels,
        breast=mask,
        tissue=mask if settings.mask == "none" else breast,
        geometry=Geometry(original, flipped, resampled, resampled),
        warnings=tuple(warnings),
        intensity_range=IntensityRange.measure(image.pixels, mask, settings.normalise),
        window=image.window,
        spacing_mm=spacing_mm * max(original) / max(resampled) if spacing_mm else None,
    ).framed(settings)


def _check_number(key: str, value: object, low: float, high: float, *, whole: bool = False) -> None:
    number = isinstance(value, int | float) and low <= value <= high
    if not number or isinstance(value, bool) or (whole and not isinstance(value, int)):
        kind = "a whole number" if whole else "a number"
        raise UserError(f"data.{key}={value} must be {kind} from {low} to {high}.")


def _looks_like_a_mask(image: Mammogram) -> bool:
    """Two grey levels, but for the ringing that lossy compression adds along the outline."""
    pixels = image.unwindowed
    if image.header.lossy:  # Only shares are judged, which a sample gives as well.
        step = math.ceil(max(pixels.shape) / _SAMPLED_SIDE)
        pixels = pixels[::step, ::step].copy()
    elif len(np.unique(pixels[len(pixels) // 2])) > 2:
        return False
    low, high = pixels.min(), pixels.max()
    if low == high:
        return False
    if not image.header.lossy:
        return not ((pixels > low) & (pixels < high)).any()
    ringing = _JPEG_RINGING * (high - low)
    dark, bright = pixels <= low + ringing, pixels >= high - ringing
    between = pixels.size - np.count_nonzero(dark | bright)
    # A bright breast on black air is also two-toned, but not flat within.
    lower, upper = np.percentile(pixels[bright], [25, 75])
    return bool(between < 0.5 * np.count_nonzero(bright) and upper - lower < 0.03 * (high - low))


def _mask(image: Mammogram, small: NDArray[np.float32], kind: str) -> NDArray[np.bool_]:
    if kind == "breast":
        mask = breast_mask(image.unwindowed, small)
        return np.greater(mask, image.padding, out=mask)  # In the mask and not padding.
    if kind == "otsu":
        return otsu_mask(image.unwindowed, image.padding)
    return image.unwindowed > 0


def _area_warnings(mask: NDArray[np.bool_]) -> list[str]:
    least, most = _PLAUSIBLE_AREA
    area = np.count_nonzero(mask) / mask.size
    if area < least:
        return [f"the mask covers under {least:.0%} of the image; it may be blank"]
    if area > most:
        return [f"the mask covers over {most:.0%} of the image; it may be a crop, or hold air"]
    return []


def resampled_shape(
    path: str | Path, shape: Shape, spacing_mm: float | None, settings: Preprocessing
) -> Shape:
    """The shape at the model's scale. An image whose scale would be a guess is unusable."""
    if settings.spacing_mm and spacing_mm:
        shortest, longest = _PLAUSIBLE_LENGTH_MM
        if not shortest <= (length := max(shape) * spacing_mm) <= longest:
            raise UnusableImage(
                path,
                "implausible pixel spacing; give it in mm in the spacing column of labels.csv",
                f"{spacing_mm:g} mm makes the image {length:.0f} mm long",
            )
        scale = spacing_mm / settings.spacing_mm
    elif settings.fit == "resize":
        scale = PAPER_SIDE / max(shape)
    elif settings.long_side:
        scale = settings.long_side / max(shape)
        if scale > 1 and not settings.enlarge:
            reason = f"smaller than data.long_side={settings.long_side}, and data.enlarge is false"
            raise UnusableImage(path, reason, f"{shape[0]}×{shape[1]}")
    elif settings.spacing_mm:
        raise UnusableImage(path, "pixel spacing unknown; give source.spacing_mm or data.long_side")
    else:
        return shape
    rows, columns = (max(1, round(length * scale)) for length in shape)
    if rows * columns > MAX_PIXELS:
        reason = "over 100 megapixels once resampled; raise data.spacing_mm"
        raise UnusableImage(path, reason, f"{rows}×{columns}")
    return rows, columns


def _frame_shape(shape: Shape, settings: Preprocessing) -> Shape:
    if settings.fit == "none":
        return shape
    if settings.fit != "pad":
        return PAPER_SIDE, PAPER_SIDE
    size, stride = settings.patch_size, settings.stride
    # The paper's least size is nine windows; with larger ones that would only waste memory.
    least = min(_PAPER_WINDOWS - 1, (PAPER_SIDE - size) // stride)
    rows, columns = (size + stride * max(0, least, math.ceil((n - size) / stride)) for n in shape)
    return rows, columns


def _crop_corner(mask: NDArray[np.bool_]) -> tuple[int, int]:
    """Centre the frame on the mask's extent, as far as the image allows."""
    corner = []
    for axis in (1, 0):
        occupied = np.asarray(mask.any(axis=axis))
        first, end = int(occupied.argmax()), len(occupied) - int(occupied[::-1].argmax())
        corner.append(max(0, min((first + end - PAPER_SIDE) // 2, len(occupied) - PAPER_SIDE)))
    return corner[0], corner[1]


def _normalised(
    pixels: NDArray[np.float32], mask: NDArray[np.bool_], levels: IntensityRange
) -> NDArray[np.float32]:
    result, box = np.zeros(pixels.shape, np.float32), extent(mask)
    # In place, since a copy costs more than the arithmetic.
    within = np.subtract(pixels[box], levels.low, out=result[box])
    within /= levels.high - levels.low
    np.clip(within, 0, 1, out=within)
    within *= mask[box]
    return result
