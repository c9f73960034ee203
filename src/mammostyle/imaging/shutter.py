"""A DICOM display shutter (PS3.3 C.7.6.11), which hides what lies behind the collimator."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from pydicom import Dataset

from mammostyle.imaging import tags

_EDGES = ("LeftVertical", "RightVertical", "UpperHorizontal", "LowerHorizontal")


def hidden_by_shutter(dataset: Dataset, shape: tuple[int, int]) -> NDArray[np.bool_] | None:
    """The pixels outside any of the shutter's shapes; None where there is no shutter.

    A shape that is incomplete, or would hide the whole image, is a faulty header and is ignored.
    """
    openings = (_opening(dataset, kind, shape) for kind in tags.values(dataset, "ShutterShape"))
    hidden = [~each for each in openings if each is not None and np.count_nonzero(each) > 1]
    return np.logical_or.reduce(hidden) if hidden else None


def _opening(dataset: Dataset, kind: str, shape: tuple[int, int]) -> NDArray[np.bool_] | None:
    # The standard counts from 1, and gives a point's row before its column.
    rows, columns = np.ogrid[1 : shape[0] + 1, 1 : shape[1] + 1]
    edges = [value for edge in _EDGES for value in tags.numbers(dataset, f"Shutter{edge}Edge")]
    centre = tags.numbers(dataset, "CenterOfCircularShutter")
    radius = tags.numbers(dataset, "RadiusOfCircularShutter")
    vertices = tags.numbers(dataset, "VerticesOfThePolygonalShutter")
    if kind == "RECTANGULAR" and len(edges) == 4:
        left, right, upper, lower = edges
        return ((columns >= left) & (columns <= right)) & ((rows >= upper) & (rows <= lower))
    if kind == "CIRCULAR" and len(centre) == 2 and len(radius) == 1:
        return np.asarray((columns - centre[1]) ** 2 <= radius[0] ** 2 - (rows - centre[0]) ** 2)
    if kind == "POLYGONAL" and len(vertices) >= 6 and len(vertices) % 2 == 0:
        opening = Image.new("1", shape[::-1])
        corners = [(x - 1, y - 1) for y, x in zip(vertices[::2], vertices[1::2], strict=True)]
        ImageDraw.Draw(opening).polygon(corners, fill=1, outline=1)
        return np.asarray(opening)
    return None
