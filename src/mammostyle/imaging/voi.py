"""Choose and apply a DICOM file's display window or VOI lookup table."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset
from pydicom.pixels.processing import apply_voi
from scipy.special import expit

from mammostyle.errors import UserError
from mammostyle.imaging import tags
from mammostyle.imaging.header import UnusableImage


def parse_window(window: str | int, key: str = "window") -> str:
    """The choice spelled in full: "none", "auto", "window:N" or "lut:N", counting from 0."""
    text = str(window)
    if text.isdecimal():
        text = f"window:{text}"
    elif text in ("window", "lut"):
        text = f"{text}:0"
    if not re.fullmatch(r"none|auto|(window|lut):(0|[1-9][0-9]*)", text):
        raise UserError(f"{key}={window} is unknown; choose none, auto, window:N or lut:N.")
    return text


def choose_window(path: Path, dataset: Dataset, window: str) -> str:
    """Resolve "auto" as pydicom does (the first table, else the first window), or check."""
    if window == "none":
        return window
    tables = range(len(dataset.get("VOILUTSequence") or []))
    offered = [f"lut:{index}" for index in tables]
    offered += [f"window:{i}" for i, (_, width) in enumerate(_windows(dataset)) if width > 0]
    if window == "auto":
        return offered[0] if offered else "none"
    if window not in offered:
        choices = ", ".join(["none", "auto", *offered])
        raise UnusableImage(path, f"has no {window}", f"choose from {choices}")
    return window


def apply_window(values: NDArray[Any], dataset: Dataset, window: str) -> NDArray[Any]:
    """Map the modality's values to [0, 1] by "window:N" or "lut:N" (PS3.3 C.11.2)."""
    kind, number = window.split(":")
    index = int(number)
    if kind == "lut":
        bits = int(dataset.VOILUTSequence[index].LUTDescriptor[2])
        table: NDArray[Any] = apply_voi(np.rint(values).astype(np.int32), dataset, index)
        return np.asarray(np.clip(table / np.float32(2**bits - 1), 0, 1))
    # pydicom's `apply_windowing` agrees, but takes five times as long on a linear window.
    centre, width = _windows(dataset)[index]
    function = tags.text(dataset, "VOILUTFunction")
    if function == "SIGMOID":
        return np.asarray(expit(4 * (values - centre) / width))
    if function != "LINEAR_EXACT":
        centre, width = centre - 0.5, width - 1
    if width <= 0:  # A linear window of width 1 is a threshold.
        return values > centre
    return np.asarray(np.clip((values - centre) / width + 0.5, 0, 1))


def _windows(dataset: Dataset) -> list[tuple[float, float]]:
    centres, widths = tags.numbers(dataset, "WindowCenter"), tags.numbers(dataset, "WindowWidth")
    return list(zip(centres, widths, strict=False))
