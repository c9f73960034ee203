import math
from dataclasses import replace
from unittest.mock import Mock

import pytest
import torch
from lightning.pytorch import Callback
from literal_syndiff import LiteralSynDiff
from stepping import random_batches, take_steps
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from mammostyle.digest import derive_seed
from mammostyle.errors import UserError
from mammostyle.models.syndiff import SynDiff, SynDiffSettings
from mammostyle.models.syndiff.blocks import Modulation

pytestmark = pytest.mark.slow

NARROW = SynDiffSettings(
    width=8,
    multipliers=(1, 2),
    blocks=1,
    attention_levels=(),
    embedding_size=8,
    discriminator_width=4,
    discriminator_blocks=2,
    guide_width=4,
    guide_blocks=1,
    guide_discriminator_width=4,
)
PUBLISHED = replace(NARROW, remedy=False)


def awake(settings=NARROW):
    """A model with no layer near zero, so that every gradient is worth comparing."""
    torch.manual_seed(0)
    model = SynDiff(settings)
    for weight in model.parameters():
        weight.data += 0.05 * torch.randn_like(weight)
    return model


def count(network):
    return sum(weight.numel() for weight in network.parameters() if weight.requires_grad)


def test_parameter_counts_are_the_official_ones():
    with torch.device("meta"):
        model = SynDiff(SynDiffSettings())
    side = model.source
    assert count(side.denoiser) == 39_725_250
    assert count(side.discriminator) == 27_736_705
    assert count(side.generator) == 7_825_153
    assert count(side.patchgan) == 2_762_689
    assert count(model) == 156_099_594


def test_steps_with_and_without_r1_have_the_literal_steps_gradients():
    model = awake(replace(PUBLISHED, epochs=1, r1_interval=2)).double()
    literal, expected = LiteralSynDiff(model), {}
    names = {weight: name for name, weight in literal.named_parameters()}

    def keep_gradients(optimiser, *_):
        expected.update({names[w]: w.grad.clone() for w in optimiser.param_groups[0]["params"]})

    for optimiser in literal.optimisers:
        optimiser.register_step_pre_hook(keep_gradients)
    batches = random_batches(3, batch_size=4, dtype=torch.float64)
    recorder = take_steps(model, batches, precision="64-true")
    assert ["r1" in losses for losses in recorder.losses] == [True, False, True]
    for number, (batch, found) in enumerate(zip(batches, recorder.gradients, strict=True)):
        torch.manual_seed(derive_seed(0, "step", number, 0))
        literal.step(batch, number)
        # The diffusion's coefficients are rounded to float32.
        torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-5)


def test_the_full_size_step_does_no_dead_work(monkeypatch):
    with torch.device("meta"):
        model = SynDiff(SynDiffSettings(remedy=False))
    model.to("meta")
    images = torch.empty(1, 1, 256, 256, device="meta")
    monkeypatch.setattr(SynDiff, "schedule_epoch", 0)
    # The counter's hooks for attributing work to modules cannot follow R1's `autograd.grad`.
    monkeypatch.setattr("torch.utils.module_tracker.register_multi_grad_hook", Mock())
    monkeypatch.setattr(model, "descend", lambda _, loss, rate: loss.backward())

    def gigaflops(step):
        monkeypatch.setattr(SynDiff, "global_step", step)
        with FlopCounterMode(display=False) as counter:
            model.learn(images, images)
        return counter.get_total_flops() / 1e9

    mean = (gigaflops(0) + 9 * gigaflops(1)) / 10
    print(f"{mean:.0f} GFLOPs")
    assert 4500 < mean <= 4650


def test_the_cycle_weight_multiplies_both_l1_terms(monkeypatch):
    totals = []
    descend = SynDiff.descend

    def spy(model, index, loss, rate):
        totals.append(float(loss.detach()))
        descend(model, index, loss, rate)

    monkeypatch.setattr(SynDiff, "descend", spy)
    for weight in (0.0, 1000.0):
        (losses,) = take_steps(
            awake(replace(PUBLISHED, cycle_weight=weight)), random_batches(1)
        ).losses
    assert min(losses["cycle"], losses["reconstruction"]) > 0.1
    both = losses["cycle"] + losses["reconstruction"]
    assert totals[3] - totals[1] == pytest.approx(1000 * both, rel=1e-5)


def test_rates_follow_a_cosine_by_epoch():
    rates = take_steps(SynDiff(replace(NARROW, epochs=2)), random_batches(4)).rates
    assert rates == [pytest.approx(r) for r in [[1e-4, 1.6e-4]] * 2 + [[5.5e-5, 8.5e-5]] * 2]


def test_the_average_starts_after_the_first_step_and_is_what_translates():
    history = []

    class Watch(Callback):
        def on_train_batch_end(self, trainer, model, *_):
            history.append(model.target.denoiser.stem.weight.detach().clone())

    model = awake(replace(NARROW, ema_decay=0.75, lr=0.01))
    take_steps(model, random_batches(3), callbacks=[Watch()])
    expected = 0.5625 * history[0] + 0.1875 * history[1] + 0.25 * history[2]
    torch.testing.assert_close(model.translator().denoiser.stem.weight, expected)
    assert model.translator("backward").denoiser is model.source.average


@pytest.mark.parametrize(("batch_size", "side"), [(1, 32), (5, 32), (6, 32), (1, 96)])
def test_any_batch_and_any_multiple_of_32_trains_at_full_depth(batch_size, side):
    deep = replace(NARROW, multipliers=(1,) * 6, attention_levels=(4,), discriminator_blocks=6)
    model = SynDiff(deep)
    model.check_patch_size(side)
    (losses,) = take_steps(model, random_batches(1, batch_size, side)).losses
    assert all(map(math.isfinite, losses.values()))
    with pytest.raises(UserError, match="multiple of 32"):
        model.check_patch_size(48)


def test_bf16_reaches_every_weight():
    model = awake()
    (gradients,) = take_steps(model, random_batches(1), precision="bf16-mixed").gradients
    assert gradients.keys() == {name for name, w in model.named_parameters() if w.requires_grad}


class Fixed(nn.Module):
    """A generator that cannot learn its way out of `change`."""

    def __init__(self, change):
        super().__init__()
        self.change = change

    def forward(self, images):
        return self.change(images)


def losses_with(there, back, **settings):
    model = SynDiff(replace(NARROW, **settings))
    model.target.generator, model.source.generator = Fixed(there), Fixed(back)
    return take_steps(model, random_batches(4)).losses


def test_opposite_shifts_close_the_papers_cycle_but_not_the_remedys():
    shifts = (lambda x: x.roll(2, 3), lambda x: x.roll(-2, 3))
    assert [each["cycle"] for each in losses_with(*shifts, remedy=False)] == [0, 0, 0, 0]
    remedied = losses_with(*shifts)
    assert [each["cycle"] > 1 for each in remedied] == [False, True, False, True]


def test_the_remedy_charges_for_inversion_until_it_has_faded():
    losses = losses_with(torch.neg, torch.neg, remedy_fade=0.5)
    assert [each["cycle"] for each in losses] == [0, 0, 0, 0]
    # |−x − x| averages 1 in each domain for x uniform on [−1, 1].
    assert [each["anchor"] for each in losses] == pytest.approx([2, 1, 0, 0], abs=0.06)


def test_the_remedy_is_advised_only_where_it_is_off():
    assert "model.remedy=true" in SynDiff(PUBLISHED).remedy_advice
    assert "remedy" not in SynDiff(NARROW).remedy_advice


def test_the_modulation_keeps_channels_last_where_the_group_norm_does_not():
    """The meta device lays its results out as a GPU does."""
    features = torch.empty(2, 16, 8, 8, device="meta").to(memory_format=torch.channels_last)
    layer, gain = Modulation(16), torch.empty(2, 16, 1, 1, device="meta")
    assert layer(features, gain, gain).stride() == features.stride()
    assert layer(features.contiguous(), gain, gain).is_contiguous()
