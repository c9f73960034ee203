"""Building the patch store from full-size DICOM files, against pydicom and scikit-image."""

import cProfile
import pstats
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pydicom
import torch
from skimage.exposure import equalize_hist
from skimage.filters import threshold_otsu
from skimage.measure import label
from timing import Row, agree, race, speed_up

from mammostyle.datasets.domains import read_domain
from mammostyle.datasets.phantoms import SCANNERS, grow_anatomy, render
from mammostyle.datasets.phantoms.files import derive_uid, quantise, write_dicom
from mammostyle.imaging.prepare import Preprocessing
from mammostyle.patches.draw import WHITE, Draw
from mammostyle.patches.store import Patches, PatchStore

IMAGES, PER_IMAGE = 24, 10
SIZE, STRIDE = 256, 246
STAGES = {"reading": "read_mammogram", "masking": "breast_mask", "cutting": "cut_patches"}


def run(device: torch.device) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        write_images(scratch / "images")
        yield from compare(scratch / "images", scratch)


def compare(root: Path, scratch: Path) -> Iterator[Row]:
    files = sorted(root.iterdir())

    def ours(workers: int) -> Patches:
        store = PatchStore(Path(tempfile.mkdtemp(dir=scratch)), workers)
        draw = Draw(len(files) * PER_IMAGE, PER_IMAGE, seed=0)
        return store.open(read_domain("folder", root).records, Preprocessing(), draw)

    def plain() -> None:
        random, patches = np.random.default_rng(0), []
        for file in files:
            image, origins = plain_image(file)
            patches += [
                plain_patch(image, each) for each in random.permutation(origins)[:PER_IMAGE]
            ]
        np.save(scratch / "plain.npy", np.stack(patches))

    note = f"{len(files)} images; {check(ours(-1))}"
    baseline, shared, alone = race(plain, lambda: ours(-1), lambda: ours(1), rounds=3)
    yield speed_up("Building the patch store", baseline, shared, 3, note)
    yield speed_up("The same in one process", baseline, alone, None, shares(lambda: ours(1)))


def shares(work: Callable[[], object]) -> str:
    with cProfile.Profile() as profile:
        work()
    stats = pstats.Stats(profile).get_stats_profile()
    spent = {stage: stats.func_profiles[function].cumtime for stage, function in STAGES.items()}
    return ", ".join(f"{stage} {each / stats.total_tt:.0%}" for stage, each in spent.items())


def plain_image(file: Path) -> tuple[np.ndarray, list[tuple[int, int]]]:
    """The paper's steps, with the largest region kept to be rid of labels."""
    dataset = pydicom.dcmread(file)
    stored = dataset.pixel_array
    if dataset.PhotometricInterpretation == "MONOCHROME1":
        stored = stored.max() - stored
    regions = label(stored > threshold_otsu(stored))
    mask = regions == np.bincount(regions.ravel())[1:].argmax() + 1
    if dataset.ImageLaterality == "R":
        stored, mask = stored[:, ::-1], mask[:, ::-1]
    tissue = stored[mask]
    image = (stored.astype(np.float32) - tissue.min()) / np.ptp(tissue) * mask
    origins = [
        (row, column)
        for row in range(0, mask.shape[0] - SIZE + 1, STRIDE)
        for column in range(0, mask.shape[1] - SIZE + 1, STRIDE)
        if mask[row : row + SIZE, column : column + SIZE].mean() >= 0.99
    ]
    return image, origins


def plain_patch(image: np.ndarray, origin: tuple[int, int]) -> np.ndarray:
    row, column = origin
    levels = equalize_hist(image[row : row + SIZE, column : column + SIZE])
    return np.rint((levels - levels.min()) / np.ptp(levels) * WHITE).astype(np.uint16)


def check(patches: Patches) -> str:
    """Otsu's mask cuts fat that ours keeps, so patches are compared where it cuts none."""
    errors = []
    for record in list(dict.fromkeys(patches.records))[:8]:
        image, _ = plain_image(record.path)
        for index, (row, column) in enumerate(patches.origins):
            window = image[row : row + SIZE, column : column + SIZE]
            if patches.records[index] == record and np.count_nonzero(window) == SIZE**2:
                expected = plain_patch(image, (row, column)) / WHITE
                errors.append(np.abs(patches.read([index])[0, 0] - expected).mean())
    # A grey level on the edge of a histogram's bin falls either way by rounding.
    return agree(f"{len(errors)} patches", max(errors), 5e-3)


def write_images(root: Path) -> None:
    """12-bit phantoms of 3520 × 2816 px, as VinDr-Mammo's are: enlarged, then given grain."""
    random = np.random.default_rng(0)
    for index in range(IMAGES):
        side, view = "LR"[index % 2], ("CC", "MLO")[index // 2 % 2]
        anatomy = grow_anatomy(index, long_side=440, view=view, side=side)
        pixels = render(anatomy, SCANNERS["vdm"], seed=index).repeat(8, 0).repeat(8, 1)
        pixels *= 1 - 0.05 * random.random(pixels.shape, np.float32)
        tags = {
            "SOPInstanceUID": derive_uid(index),
            "PatientID": f"P{index}",
            "ImageLaterality": side,
            "BitsStored": 12,
            "HighBit": 11,
            "PixelPaddingValue": 0,
        }
        write_dicom(root / f"{index}.dcm", quantise(pixels, 4095), tags)
