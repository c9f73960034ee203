"""Choose and apply a DICOM file's display windows and lookup tables."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset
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
    tables = range(len(tags.items(dataset, "VOILUTSequence")))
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
        shown, white = apply_table(np.rint(values), dataset.VOILUTSequence[index])
        return shown / np.float32(white)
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


def apply_table(values: NDArray[Any], table: Dataset) -> tuple[NDArray[np.float32], int]:
    """Whole numbers looked up in a modality or VOI LUT (PS3.3 C.11.1), and the table's white."""
    count, first, declared = table.LUTDescriptor
    data = table.LUTData
    if isinstance(data, bytes):
        data = np.frombuffer(data, ">u2" if table.original_encoding[1] is False else "<u2")
    entries = np.atleast_1d(data).astype("<u2")
    count = count % 2**16 or 2**16
    if count > 1 and len(entries) == (count + 1) // 2:  # Two 8-bit entries share a word.
        entries = entries.view(np.uint8)[:count]
    if first >= 2**15 and values.min() < 0:  # A negative value that was stored as unsigned.
        first -= 2**16
    # Vendors misstate the depth, so it counts only if the entries fill over a quarter of it.
    needed = max(8, int(entries.max()).bit_length())
    bits = declared if declared - 1 <= needed <= declared else needed
    looked_up = entries.astype(np.float32).take(values.astype(np.int32) - first, mode="clip")
    return looked_up, 2**bits - 1


def _windows(dataset: Dataset) -> list[tuple[float, float]]:
    centres, widths = tags.numbers(dataset, "WindowCenter"), tags.numbers(dataset, "WindowWidth")
    return list(zip(centres, widths, strict=False))
