"""Sources, translations and their differences, pixel for pixel."""

import base64
import io
from dataclasses import dataclass

import numpy as np
from matplotlib import colormaps
from numpy.typing import NDArray
from PIL import Image

from mammostyle.evaluation.results import Example, Results
from mammostyle.report.glossary import number

DIFFERENCE_LIMIT = 0.25
"""The same in every report, so that a faint difference looks faint."""

_MAGNIFIED_SIDE = 192
_LABELS = {
    "ssim": "SSIM",
    "psnr": "PSNR",
    "shift_rows": "shift down (px)",
    "shift_columns": "right (px)",
    "ssim_cropped": "SSIM before",
    "ssim_registered": "SSIM registered",
    "lesion_size_px": "width (px)",
    "lesion_contrast": "contrast",
    "lesion_retention": "contrast kept",
    "added_contrast": "added contrast",
    "lesion_gain": "of what the scanner predicts",
    "annotated_gain": "of what the scanner predicts",
    "annotated_distortion": "change of shape",
    "unexplained_structure": "unexplained",
}


@dataclass(frozen=True)
class Strip:
    """One example's pictures. Lengths are in the page's pixels."""

    panels: dict[str, str]
    """The URI of each picture, by its caption."""
    height: int
    width: int
    zoom: int
    mark: tuple[float, float] | None
    scores: str
    file: str


def galleries(results: Results) -> dict[str, list[Strip]]:
    """The strips of pictures, by gallery."""
    found: dict[str, list[Strip]] = {}
    for example, pictures in zip(results.analysis.examples, results.pictures, strict=True):
        found.setdefault(example.gallery, []).append(_strip(example, pictures))
    return found


def colour_bar() -> str:
    """The colour scale of the difference pictures, as a data URI."""
    return _difference(np.linspace(-1, 1, 255, dtype=np.float32)[None] * DIFFERENCE_LIMIT)


def _strip(example: Example, pictures: NDArray[np.float32]) -> Strip:
    source, translation, *more = pictures
    panels = {
        "Source": grey_uri(source),
        "Translation": grey_uri(translation),
        "Difference": _difference(translation - source),
    }
    for third in more:
        if example.gallery == "shifted":
            panels |= {"Registered": grey_uri(third), "Its difference": _difference(third - source)}
        else:
            left = _difference(translation - third)
            panels |= {"What a scanner would give": grey_uri(third), "Unexplained": left}
    height, width = source.shape
    zoom = max(1, _MAGNIFIED_SIDE // max(height, width))
    mark = example.mark and ((example.mark[0] + 0.5) * zoom, (example.mark[1] + 0.5) * zoom)
    scores = ", ".join(_score(name, value) for name, value in example.scores.items())
    return Strip(panels, height * zoom, width * zoom, zoom, mark, scores, example.file)


def _score(name: str, value: float | None) -> str:
    missing = "∞" if name == "psnr" else number(None)
    return f"{_LABELS.get(name, name)} {missing if value is None else format(value, '.3g')}"


def grey_uri(pixels: NDArray[np.float32]) -> str:
    """`[H, W]` in [0, 1] as the data URI of an 8-bit picture."""
    return _uri(Image.fromarray(_levels(pixels, 255)))


def _difference(change: NDArray[np.float32]) -> str:
    # An odd number of colours, so that no change has one of its own.
    image = Image.fromarray(_levels(0.5 + change / (2 * DIFFERENCE_LIMIT), 254))
    image.putpalette(colormaps["RdBu_r"](np.linspace(0, 1, 255), bytes=True)[:, :3].tobytes())
    return _uri(image)


def _levels(pixels: NDArray[np.floating], top: int) -> NDArray[np.uint8]:
    return np.asarray(np.rint(pixels.clip(0, 1) * top), dtype=np.uint8)


def _uri(image: Image.Image) -> str:
    file = io.BytesIO()
    image.save(file, format="png")
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
