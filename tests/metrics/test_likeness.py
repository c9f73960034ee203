from functools import cache

import pytest
import torch
from torch.nn.functional import pad

from mammostyle.datasets.phantoms import SCANNERS, grow_anatomy, render
from mammostyle.metrics import likeness
from mammostyle.metrics.likeness import MIRRORS, nearest, patterns

COPY = 0.75


@cache
def breasts():
    anatomies = (grow_anatomy(patient, long_side=128, findings=()) for patient in range(48))
    return torch.stack([torch.tensor(render(a, SCANNERS["vdm"], 0)) for a in anatomies])[:, None]


@pytest.mark.parametrize(
    "disguise",
    [
        pytest.param(lambda x: x.roll(6, dims=2), id="shifted by 5%"),
        pytest.param(lambda x: x[..., 6:-6, 5:-5], id="cropped by 9%"),
        pytest.param(lambda x: x[..., :-11, :-9], id="cropped at two edges"),
        pytest.param(lambda x: pad(x, (4, 4, 5, 5)), id="padded by 8%"),
    ],
)
def test_a_moved_or_rescaled_copy_is_traced_to_its_original(disguise):
    found = nearest(patterns(disguise(breasts()[:6]).flip(-1)), patterns(breasts()))
    assert found.position.tolist() == [0, 1, 2, 3, 4, 5]
    assert {MIRRORS[each] for each in found.mirror} == {(-1,)}
    assert found.likeness.min() > COPY


def test_strangers_stay_far_from_copies():
    assert nearest(*patterns(breasts()).split(24)).likeness.max() < 0.6


def test_an_image_finds_itself_in_any_block(monkeypatch):
    monkeypatch.setattr(likeness, "_OUR_BLOCK", 2)
    monkeypatch.setattr(likeness, "_THEIR_BLOCK", 5)
    known = patterns(breasts())
    found = nearest(known[[47, 0, 21]], known)
    assert found.position.tolist() == [47, 0, 21]
    assert found.likeness.tolist() == pytest.approx([1, 1, 1], abs=1e-5)
