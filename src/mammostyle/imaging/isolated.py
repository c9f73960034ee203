"""Decode a JPEG-compressed DICOM with GDCM, in a process of its own.

On a damaged stream GDCM may abort, or return wrong pixels with only a line on stderr. From
outside, both can be seen.
"""

import io
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

_TIMEOUT_S = 300
_DECODE = """
import io, sys, numpy, pydicom
dataset = pydicom.dcmread(io.BytesIO(sys.stdin.buffer.read()), force=True)
result = io.BytesIO()
print("decoding", file=sys.stderr, flush=True)
numpy.save(result, pydicom.pixels.pixel_array(dataset, decoding_plugin="gdcm"))
sys.stdout.buffer.write(result.getbuffer())
"""


def decode_with_gdcm(path: Path) -> NDArray[Any]:
    """The stored values. Any complaint of the decoder's is a ValueError."""
    result = subprocess.run(
        [sys.executable, "-P", "-W", "ignore", "-c", _DECODE],
        input=path.read_bytes(),
        capture_output=True,
        timeout=_TIMEOUT_S,
        check=False,
    )
    # What the interpreter says while it starts is no verdict on the stream.
    complaint = result.stderr.decode(errors="replace").split("decoding", 1)[-1].strip()
    if complaint or result.returncode:
        raise ValueError(f"JPEG decoder: {complaint or f'exit status {result.returncode}'}")
    stored: NDArray[Any] = np.load(io.BytesIO(result.stdout))
    return stored
