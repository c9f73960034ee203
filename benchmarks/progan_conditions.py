"""Do a progressive GAN's samples have the view and the size that were asked for?

mammostyle export checkpoint=C what=images output_dir=R
python benchmarks/progan_conditions.py C R
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch.nn.functional import adaptive_avg_pool2d

from mammostyle import read_mammogram
from mammostyle.checkpoints.synthesis import read_synthesiser
from mammostyle.inference.samples import Samples
from mammostyle.models.progan.synthesiser import Condition

COUNT = 200
BACKGROUND = 0.05


def coarse(images: NDArray[np.float32]) -> NDArray[np.float32]:
    """At 10×8 px, and with a 1 for the intercept."""
    pixels = adaptive_avg_pool2d(torch.from_numpy(images), (10, 8)).flatten(1).numpy()
    return np.pad(pixels, [(0, 0), (0, 1)], constant_values=1)


def fit_judge(images: NDArray[np.float32], views: pd.Series) -> pd.DataFrame:
    """Ridge regression on the one-hot views: a column of weights for each."""
    x, y = coarse(images), pd.get_dummies(views, dtype=float)
    weights = np.linalg.solve(x.T @ x + np.eye(x.shape[1]), x.T @ y.to_numpy())
    return pd.DataFrame(weights, columns=y.columns)


def judged(judge: pd.DataFrame, images: NDArray[np.float32]) -> pd.Series:
    return (pd.DataFrame(coarse(images)) @ judge).idxmax(axis=1)


def read(folder: Path) -> tuple[NDArray[np.float32], pd.Series]:
    table = pd.read_csv(folder / "labels.csv")
    images = [read_mammogram(folder / file).pixels[None] for file in table["file"]]
    return np.stack(images), table["view"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("exported", type=Path)
    options = parser.parse_args()
    synthesiser = read_synthesiser(options.checkpoint).synthesiser
    (train, train_views), (test, test_views) = (
        read(options.exported / split) for split in ("train", "test")
    )
    judge = fit_judge(train, train_views)
    right = (judged(judge, test) == test_views).sum()
    print(f"A judge fitted to real training images names the view of {right} of {len(test)} others")

    # The views share their latents and sizes, so that nothing else differs.
    sizes = np.array([each.mask_size for each in synthesiser.conditions.draw(COUNT, seed=0)])
    for view in filter(None, synthesiser.conditions.seen):
        images = np.stack(list(Samples(synthesiser, [Condition(view, s) for s in sizes], seed=0)))
        right = (judged(judge, images) == view).sum()
        covered = (images > BACKGROUND).mean(axis=(1, 2, 3))
        print(
            f"{view}: judged so in {right} of {COUNT}; size correlates with the share of pixels "
            f"above {BACKGROUND} at r = {np.corrcoef(sizes, covered)[0, 1]:.2f}, and differs from "
            f"it by {np.abs(sizes - covered).mean():.3f} on average"
        )


if __name__ == "__main__":
    main()
