"""Encoder features of whole sets of images, extracted once."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, distributed

from mammostyle.cache import Index, find_entry, provide_entry
from mammostyle.digest import digest
from mammostyle.evaluation.batches import Batches
from mammostyle.networks.encoders import Encoder
from mammostyle.patches.array_file import ArrayFile
from mammostyle.patches.image_set import ImageSet


@dataclass(frozen=True)
class FeatureCache:
    """Keeps the features of untranslated images, which every run on the same split shares."""

    folder: Path
    batches: Batches

    def features(self, encoder: Encoder, images: ImageSet) -> Tensor:
        """`[N, D]` on the CPU, from disk if there. In a process group, every rank must call."""
        key = digest(images.key, encoder.name, encoder.size, encoder.checksum)
        entry = self.folder / key
        if _on_every_rank(find_entry(entry) is not None):
            return torch.from_numpy(np.load(entry / "features.npy"))
        parts = self.batches.map(
            lambda _, pixels: encoder(pixels).cpu().numpy().copy(),
            images,
            f"{encoder.name} features",
        )
        features = np.concatenate(parts, dtype=np.float32)

        def save(draft: Path) -> Index:
            with (draft / "features.npy").open("wb") as file:
                # np.save reports a full disk without its cause.
                stored = ArrayFile(file, features.shape, np.float32)
                for index, row in enumerate(features):
                    stored[index] = row
            return {}

        provide_entry(entry, save)
        return torch.from_numpy(features)


def _on_every_rank(condition: bool) -> bool:
    """Another job may fill the cache between two ranks' looks, and they must act alike."""
    if not (distributed.is_available() and distributed.is_initialized()):
        return condition
    answers = [False] * distributed.get_world_size()
    distributed.all_gather_object(answers, condition)
    return all(answers)
