"""One recorded transform that moves an image, its masks and its boxes together."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

Shape = tuple[int, int]


@dataclass(frozen=True)
class Geometry:
    """Mirror, resample, then cut a frame that is zero wherever it overhangs the image.

    Shapes are (rows, columns). Boxes are rows of (x, y, width, height), measured between pixel
    edges. Undoing gives 0 for what the frame cut off.

    Attributes:
        original: The shape in the file.
        flipped: Whether left and right are exchanged.
        resampled: The shape after resampling.
        shape: The shape of the frame, and so of the result.
        corner: The frame's first row and column in the resampled image.
    """

    original: Shape
    flipped: bool
    resampled: Shape
    shape: Shape
    corner: tuple[int, int] = (0, 0)

    def apply(self, pixels: NDArray[np.float32]) -> NDArray[np.float32]:
        """Mirror, resample and frame an `[H, W]` image of the `original` shape."""
        return self._frame(resize(self._mirror(pixels), self.resampled))

    def apply_mask(self, mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """As `apply`, for a boolean mask."""
        return self._frame(resize_mask(self._mirror(mask), self.resampled))

    def apply_boxes(self, boxes: ArrayLike) -> NDArray[np.float64]:
        """Boxes are not clipped to the frame, so that they can be moved back."""
        return self._mirror_boxes(_as_boxes(boxes)) * self._box_scale - self._box_shift

    def undo(self, pixels: NDArray[np.float32]) -> NDArray[np.float32]:
        """Move a framed `[H, W]` image back to the `original` shape and orientation."""
        return np.ascontiguousarray(self._mirror(resize(self._unframe(pixels), self.original)))

    def undo_mask(self, mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """As `undo`, for a boolean mask."""
        return np.ascontiguousarray(self._mirror(resize_mask(self._unframe(mask), self.original)))

    def undo_boxes(self, boxes: ArrayLike) -> NDArray[np.float64]:
        """Move `[N, 4]` boxes of x, y, width and height back to the original image."""
        return self._mirror_boxes((_as_boxes(boxes) + self._box_shift) / self._box_scale)

    @property
    def _box_scale(self) -> NDArray[np.float64]:
        rows, columns = np.divide(self.resampled, self.original)
        return np.array([columns, rows, columns, rows])

    @property
    def _box_shift(self) -> NDArray[np.float64]:
        return np.array([self.corner[1], self.corner[0], 0.0, 0.0])

    def _mirror(self, array: NDArray[Any]) -> NDArray[Any]:
        _check_shape(array, self.original)
        return array[:, ::-1] if self.flipped else array

    def _mirror_boxes(self, boxes: NDArray[np.float64]) -> NDArray[np.float64]:
        if self.flipped:
            boxes[:, 0] = self.original[1] - boxes[:, 0] - boxes[:, 2]
        return boxes

    def _frame(self, array: NDArray[Any]) -> NDArray[Any]:
        top, left = self.corner
        kept = array[top : top + self.shape[0], left : left + self.shape[1]]
        framed = np.zeros(self.shape, dtype=array.dtype)
        framed[: kept.shape[0], : kept.shape[1]] = kept
        return framed

    def _unframe(self, framed: NDArray[Any]) -> NDArray[Any]:
        _check_shape(framed, self.shape)
        top, left = self.corner
        array = np.zeros(self.resampled, dtype=framed.dtype)
        kept = array[top : top + self.shape[0], left : left + self.shape[1]]
        kept[...] = framed[: kept.shape[0], : kept.shape[1]]
        return array


def resize(pixels: NDArray[np.float32], shape: Shape) -> NDArray[np.float32]:
    """`[H, W]` at a new shape. Bilinear and antialiased, so it never rings at the skin line."""
    if pixels.shape == shape:
        return pixels
    image = Image.fromarray(np.ascontiguousarray(pixels, dtype=np.float32))
    return np.array(image.resize(shape[::-1], Image.Resampling.BILINEAR))


def resize_mask(mask: NDArray[np.bool_], shape: Shape) -> NDArray[np.bool_]:
    """A boolean `[H, W]` at a new shape. Each new pixel takes the value under its centre."""
    if mask.shape == shape:
        return mask
    rows, columns = (
        (2 * np.arange(new) + 1) * old // (2 * new)
        for old, new in zip(mask.shape, shape, strict=True)
    )
    return np.asarray(mask.take(rows, axis=0).take(columns, axis=1))


def extent(mask: NDArray[np.bool_], margin: int = 0) -> tuple[slice, slice]:
    """The rows and columns within `margin` of the mask's bounding box; none if it is empty."""
    rows, columns = (
        slice(max(0, held[0] - margin), held[-1] + 1 + margin) if len(held) else slice(0)
        for held in (np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0)))
    )
    return rows, columns


def _as_boxes(boxes: ArrayLike) -> NDArray[np.float64]:
    return np.array(boxes, dtype=np.float64).reshape(-1, 4)


def _check_shape(array: NDArray[Any], expected: Shape) -> None:
    if array.shape != expected:
        raise ValueError(f"expected an array of shape {expected}, not {array.shape}")
