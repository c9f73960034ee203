"""`mammostyle inspect` on images of 10 megapixels, in a new process with an empty cache."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pydicom
import torch
from jobs.store import IMAGES, write_images
from PIL import Image
from timing import Row, race, within


def run(device: torch.device) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        dicom, jpeg = Path(name, "dicom"), Path(name, "jpeg")
        write_images(dicom)
        jpeg.mkdir()
        for file in dicom.iterdir():
            grey = Image.fromarray((pydicom.dcmread(file).pixel_array >> 4).astype("uint8"))
            # With three channels, as viewers export them.
            grey.convert("RGB").save(jpeg / f"{file.stem}.jpg", quality=90)
        times = race(partial(inspect, dicom), partial(inspect, jpeg), rounds=3)
    for kind, total in zip(("16-bit DICOM", "JPEG"), times, strict=True):
        note = f"{IMAGES} images, start-up included"
        yield within(f"`inspect`, for each {kind}", total / IMAGES, 0.4, note)


def inspect(root: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        places = [f"source.root={root}", f"output_dir={scratch}/out", f"cache_dir={scratch}/cache"]
        command = [sys.executable, "-m", "mammostyle", "inspect", *places]
        said = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    if f"{IMAGES} images used" not in said:
        raise AssertionError(f"inspect did not use every image: {said}")
