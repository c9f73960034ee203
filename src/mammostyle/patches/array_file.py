"""An array that is too large for memory, kept in a `.npy` file."""

from math import prod
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import DTypeLike, NDArray


class ArrayFile:
    """Writes and reads an array's rows in any order, in an empty `file`.

    A memory map would do the same, but a full disk ends its process with SIGBUS.
    """

    def __init__(self, file: BinaryIO, shape: tuple[int, ...], dtype: DTypeLike) -> None:
        self.file, self.shape, self.dtype = file, shape, np.dtype(dtype)
        header = {"descr": self.dtype.str, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        self.start, self.row_bytes = file.tell(), prod(shape[1:]) * self.dtype.itemsize
        file.truncate(self.start + shape[0] * self.row_bytes)

    def __setitem__(self, index: int, row: NDArray[Any]) -> None:
        self.file.seek(self.start + index * self.row_bytes)
        self.file.write(np.asarray(row, self.dtype).reshape(self.shape[1:]).tobytes())

    def __getitem__(self, index: int) -> NDArray[Any]:
        self.file.seek(self.start + index * self.row_bytes)
        return np.frombuffer(self.file.read(self.row_bytes), self.dtype).reshape(self.shape[1:])
