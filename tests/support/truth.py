"""How far a translation is from the target scanner's own image of the same phantom."""

import torch
from skimage.exposure import match_histograms

from mammostyle.checkpoints.loading import read_checkpoint
from mammostyle.datasets.phantoms import SCANNERS, grow_anatomy, render
from mammostyle.imaging.grid import cut_patches, patch_origins
from mammostyle.imaging.prepare import prepare
from mammostyle.imaging.write import write_png


def errors(checkpoint, folder, long_side, breasts):
    """Root mean square errors on the patches of breasts that no run has seen."""
    stored = read_checkpoint(checkpoint)
    settings, pairs = stored.preprocessing, []
    for seed in range(breasts):
        anatomy, images = grow_anatomy(seed, long_side=long_side), []
        for grain, scanner in enumerate(stored.card.layouts):
            write_png(folder / "true.png", render(anatomy, SCANNERS[scanner], 2 * seed + grain))
            images.append(prepare(folder / "true.png", settings))
        origins = patch_origins(images[0], settings)
        pairs.append([torch.from_numpy(cut_patches(each, origins, settings)) for each in images])
    source, truth = (torch.cat(patches)[:, None] for patches in zip(*pairs, strict=True))
    toned = torch.from_numpy(match_histograms(source.numpy(), truth.numpy()))
    translated = stored.translator(source, seeds=range(len(source)))
    arms = {"source": source, "tone curve": toned, "translated": translated}
    return {arm: (patches - truth).square().mean().sqrt().item() for arm, patches in arms.items()}
