"""Sharing a source among arms, and pairs among threads, must change no score."""

import threading

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import ndimage

from mammostyle.evaluation import content
from mammostyle.evaluation.arrays import tissue_of
from mammostyle.evaluation.settings import MetricSettings
from mammostyle.threads import side_by_side

MEASURES = content.all_measures(MetricSettings(), None)
NOISE = np.random.default_rng(0).random((3, 1, 180, 200))
SOURCE = torch.tensor(ndimage.gaussian_filter(NOISE, (0, 0, 1, 1))).float()
SOURCE[0, :, :, 150:] = 0


def tables(*translations):
    return [pd.DataFrame(each) for each, _ in content.measure(MEASURES, SOURCE, translations)]


@pytest.fixture
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


def test_the_untranslated_arm_scores_as_a_copy_of_the_source_does():
    # Where nothing was added, a spot's place has no meaning.
    short, long = (
        t.drop(columns=["added_row", "added_column"]) for t in tables(SOURCE, SOURCE.clone())
    )
    pd.testing.assert_frame_equal(short, long, rtol=0, atol=1e-6)


def test_an_arm_scores_the_same_alone_and_among_others_on_several_threads(two_threads):
    arms = [SOURCE.roll(2, dims=2) ** 2, 1 - SOURCE, SOURCE.roll(-1, dims=3)]
    together = tables(*arms)
    torch.set_num_threads(1)
    for arm, found in zip(arms, together, strict=True):
        pd.testing.assert_frame_equal(found, tables(arm)[0], check_exact=True)


def test_jobs_run_at_once_and_torch_gets_its_threads_back_after_an_error(two_threads):
    meeting = threading.Barrier(2, timeout=30)
    assert sorted(side_by_side(lambda _: meeting.wait(), [0, 1])) == [0, 1]
    with pytest.raises(ZeroDivisionError):
        side_by_side(lambda job: 1 / job, [1, 0])
    assert torch.get_num_threads() == 2


@pytest.mark.parametrize("seed", range(5))
def test_air_is_scipys_opening_of_the_zeros(seed):
    image = np.float32(np.random.default_rng(seed).random((20, 31)) > 0.8)
    assert (tissue_of(image) == ~ndimage.binary_opening(image == 0, np.ones((3, 3)))).all()
