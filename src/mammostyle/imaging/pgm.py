"""Netpbm's grey format, as mini-MIAS has it. Pillow would rescale most depths pixel by pixel."""

import os
import re
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mammostyle.imaging.stored import Extent, read_exactly

MAGIC = re.compile(rb"P[25]\s")
_HEADER = re.compile(rb"P([25])" + 3 * rb"(?:\s|#[^\r\n]*+)++(\d+)" + rb"\s")
_LONGEST_HEADER = 65536


class Layout(NamedTuple):
    """What a PGM's header says. `dtype` is None where the values are written as text."""

    shape: tuple[int, int]
    white: int
    dtype: str | None
    pixels: Extent


def read_layout(file: BinaryIO) -> Layout:
    """Parse the header of a file that stands at its start, or raise ValueError."""
    found = _HEADER.match(file.read(_LONGEST_HEADER))
    if not found or not 0 < int(found[4]) < 2**16:
        raise ValueError("no valid PGM header")
    kind, columns, rows, white = map(int, found.groups())
    if kind == 2:
        dtype, length = None, file.seek(0, os.SEEK_END) - found.end()
    else:
        dtype = "u1" if white < 256 else ">u2"
        length = rows * columns * np.dtype(dtype).itemsize
    return Layout((rows, columns), white, dtype, Extent(found.end(), length))


def decode_pgm(path: Path) -> NDArray[np.float32]:
    """`[H, W]` in [0, 1], where 1 is the header's white."""
    with path.open("rb") as file:
        shape, white, dtype, pixels = read_layout(file)
        data = read_exactly(file, *pixels)
    values = np.frombuffer(data, dtype) if dtype else np.array(data.split(), np.uint16)
    if values.max() > white:
        raise ValueError(f"values above the header's maximum of {white}")
    return np.divide(values.reshape(shape), white, dtype=np.float32)
