from collections import Counter
from itertools import islice

import numpy as np
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from torch.utils.data import BatchSampler

from mammostyle.patches.stream import Augmentation, PairStream, StepSampler


class Numbered:
    """Patches whose pixels are their index."""

    def __init__(self, count):
        self.count = count

    def __len__(self):
        return self.count

    def read(self, indices):
        return np.full((1, 1, 4, 4), indices[0], np.float32)


def drawn(stream, positions):
    return [tuple(int(patch[0, 0, 0]) for patch in stream[position]) for position in positions]


def test_an_epoch_is_the_larger_domain_and_visits_every_source_evenly():
    stream = PairStream(Numbered(5), Numbered(10), Augmentation(), seed=0)
    first, second = drawn(stream, range(10)), drawn(stream, range(10, 20))
    assert first != second
    for epoch in (first, second):
        assert Counter(source for source, _ in epoch) == dict.fromkeys(range(5), 2)


def test_a_sample_depends_only_on_its_position_and_the_seed():
    stream = PairStream(Numbered(50), Numbered(50), Augmentation(), seed=0)
    assert drawn(stream, range(120))[::-1] == drawn(stream, reversed(range(120)))
    other = PairStream(Numbered(50), Numbered(50), Augmentation(), seed=1)
    assert drawn(stream, range(20)) != drawn(other, range(20))


@settings(derandomize=True, max_examples=30)
@given(st.integers(0, 1000), st.integers(1, 5), st.integers(1, 4))
def test_ranks_share_the_stream_without_gaps_from_any_step(start, batch_size, ranks):
    samplers = [StepSampler(lambda: start, batch_size, rank, ranks) for rank in range(ranks)]
    batches = [BatchSampler(each, batch_size, drop_last=False) for each in samplers]
    steps = islice(zip(*batches, strict=True), 3)
    positions = [position for step in steps for batch in step for position in batch]
    assert positions == list(range(start * batch_size * ranks, (start + 3) * batch_size * ranks))


def test_the_official_augmentation_is_a_crop_of_pillows_bicubic_enlargement():
    patch = np.random.default_rng(0).uniform(0.3, 0.7, (32, 32)).astype(np.float32)
    enlarged = np.array(Image.fromarray(patch).resize((36, 36), Image.Resampling.BICUBIC))
    crops = np.lib.stride_tricks.sliding_window_view(enlarged, (32, 32)).reshape(-1, 32, 32)
    crops = np.concatenate([crops, crops[..., ::-1]])
    augment, random = Augmentation(zoom=286 / 256), np.random.default_rng(0)
    matches = set()
    for _ in range(400):
        errors = np.abs(crops - augment(torch.tensor(patch)[None], random).numpy()).max((1, 2))
        assert errors.min() < 1e-5
        matches.add(errors.argmin())
    assert len(matches) == 50
