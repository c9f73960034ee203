"""What the verdicts on variety and privacy make of real images with known faults.

    python benchmarks/set_verdicts.py FOLDER

FOLDER is a folder domain of whole mammograms, one for each person. Its second half is the target
and the training set, and every scored set is made from the one half or the other.
"""

import io
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from PIL import Image
from scipy import ndimage

from mammostyle.datasets.domains import read_domain
from mammostyle.evaluation.scoring import Scorer
from mammostyle.evaluation.sets.assessment import SetTrial, assess_sets
from mammostyle.evaluation.sets.framing import Framed
from mammostyle.evaluation.sets.verdict import SetSettings
from mammostyle.evaluation.settings import MetricSettings
from mammostyle.metrics.likeness import nearest, patterns
from mammostyle.patches.files import ImageFiles

SIDE = 128
RANDOM = np.random.default_rng(0)


def levels(image):
    return Image.fromarray(np.rint(image.clip(0, 1) * 255).astype(np.uint8))


def reencoded(image):
    file = io.BytesIO()
    levels(image).save(file, "jpeg", quality=75)
    return np.asarray(Image.open(file)) / 255


def noisy(image):
    return image + RANDOM.normal(0, 0.01, image.shape)


def cropped(image, margin):
    return ndimage.zoom(image[margin:-margin, margin:-margin], SIDE / (SIDE - 2 * margin), order=1)


def facing_right(image):
    left, right = np.hsplit(image, 2)
    return image if left.sum() > right.sum() else image[:, ::-1]


DISGUISES = {
    "mirrored, JPEG 75": lambda image: reencoded(image[:, ::-1]),
    "gamma 0.5": np.sqrt,
    "noise 0.01": noisy,
    "blurred by 1% of the side": lambda image: ndimage.gaussian_filter(image, SIDE / 100),
    "shifted by 1.6%": lambda image: ndimage.shift(image, (2, 2), order=0),
    "shifted by 4%": lambda image: ndimage.shift(image, (5, 0), order=0),
    "turned by 2°": lambda image: ndimage.rotate(image, 2, reshape=False, order=1),
    "cropped by 3%": lambda image: cropped(image, 2),
    "cropped by 9%": lambda image: cropped(image, 6),
}


def patterns_of(images):
    return patterns(torch.from_numpy(np.stack(images)).clamp(0, 1)[:, None])


def saved(images, folder):
    folder.mkdir()
    for index, image in enumerate(images):
        levels(image).save(folder / f"{index}.png")
    rows = (f'{index}.png,"{folder.name} {index}"' for index in range(len(images)))
    (folder / "labels.csv").write_text("\n".join(["file,person", *rows]))  # Nothing passes without.
    return ImageFiles.open(read_domain("folder", folder).records, None)


def main(root, scratch):
    files = Framed(ImageFiles.open(read_domain("folder", root).records, None), (SIDE, SIDE))
    half = len(files) // 2
    others, training = np.split(files.read(range(2 * half))[:, 0], 2)
    limits, known = SetSettings(), patterns_of(training)
    print(f"Of {half}, the copies found and traced to their original:")
    for name, disguise in DISGUISES.items():
        index, _, likeness = nearest(patterns_of([*map(disguise, training)]), known)
        found = (likeness >= limits.copy_likeness) & (index == torch.arange(half))
        print(f"  {name}: {int(found.sum())}")

    cases = {
        "other people": others,
        "other people, all facing one way": [*map(facing_right, others)],
        "other people, a third of them blank": [x * (i % 3 > 0) for i, x in enumerate(others)],
        "one image, with noise": [noisy(others[0]) for _ in others],
        "20 images, with noise": [noisy(others[index % 20]) for index in range(half)],
        "mirrored JPEG copies": [reencoded(image[:, ::-1]) for image in training],
    }
    target = saved(training, scratch / "target")
    scorer = Scorer([], MetricSettings(), scratch, torch.device("cpu"))
    for name, images in cases.items():
        trial = SetTrial(saved(images, scratch / name), target, trained_on=target)
        results = assess_sets(trial, scorer, limits)
        scores = results.scorecard.arms["translated"]
        print(
            f"{name}:",
            *(f"{k} {scores[k].value:.2f}" for k in ("variety_lost", "twin_share", "likeness_max")),
            *(f"{topic} {finding.outcome}" for topic, finding in results.analysis.verdict.items()),
        )


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        main(Path(sys.argv[1]), Path(temporary))
