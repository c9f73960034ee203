from copy import deepcopy
from dataclasses import replace

import pytest
import torch
from stepping import random_batches, take_steps

from mammostyle.errors import UserError
from mammostyle.models.cyclegan import CycleGAN, CycleGANSettings
from mammostyle.models.cyclegan.image_pool import ImagePool
from mammostyle.models.cyclegan.module import linear_decay

NARROW = CycleGANSettings(width=4, blocks=1, discriminator_width=4)


def test_a_step_has_the_gradients_of_the_published_losses():
    torch.manual_seed(0)
    model = CycleGAN(NARROW).double()
    plain = deepcopy(model)
    batches = random_batches(1, dtype=torch.float64)
    found = take_steps(model, batches, precision="64-true").gradients[0]

    a, b = (2 * images - 1 for images in batches[0])
    G, F = plain.to_target, plain.to_source
    D_A, D_B = plain.source_discriminator, plain.target_discriminator
    generators = (
        ((D_B(G(a)) - 1) ** 2).mean()
        + ((D_A(F(b)) - 1) ** 2).mean()
        + 10 * ((F(G(a)) - a).abs().mean() + (G(F(b)) - b).abs().mean())
        + 5 * ((G(b) - b).abs().mean() + (F(a) - a).abs().mean())
    )
    generators.backward(inputs=[*G.parameters(), *F.parameters()])
    for D, real, fake in ((D_B, b, G(a)), (D_A, a, F(b))):
        (0.5 * (((D(real) - 1) ** 2).mean() + (D(fake.detach()) ** 2).mean())).backward()
    torch.testing.assert_close(found, {name: w.grad for name, w in plain.named_parameters()})


@pytest.mark.parametrize(
    ("epoch", "factor"), [(1, 1), (100, 1), (101, 100 / 101), (200, 1 / 101)], ids=str
)
def test_the_rate_follows_the_official_schedule(epoch, factor):
    assert linear_decay(epoch - 1, 200) == pytest.approx(factor)


def test_the_schedule_is_stretched_over_max_steps():
    rates = take_steps(CycleGAN(replace(NARROW, epochs=4, lr=3e-4)), random_batches(8)).rates
    expected = [3e-4] * 4 + [2e-4] * 2 + [1e-4] * 2
    assert rates == [pytest.approx([rate, rate]) for rate in expected]


def test_bf16_reaches_every_weight():
    model = CycleGAN(NARROW)
    gradients = take_steps(model, random_batches(2), precision="bf16-mixed").gradients[1]
    assert gradients.keys() == dict(model.named_parameters()).keys()


def test_the_pool_fills_then_returns_an_older_image_half_the_time():
    torch.manual_seed(0)
    pool = ImagePool(50)
    fakes = torch.arange(2050.0).view(-1, 1, 1, 1)
    returned = pool.exchange(fakes)
    assert torch.equal(returned[:50], fakes[:50])
    assert (returned <= fakes).all()
    assert float((returned[50:] < fakes[50:]).float().mean()) == pytest.approx(0.5, abs=0.04)
    assert len(pool.images) == 50


@pytest.mark.parametrize("size", [20, 30])
def test_a_patch_size_that_does_not_fit_is_refused(size):
    with pytest.raises(UserError, match=f"data.patch_size={size}"):
        CycleGAN(NARROW).check_patch_size(size)


def test_the_smallest_accepted_patch_trains():
    model = CycleGAN(NARROW)
    model.check_patch_size(24)
    assert take_steps(model, random_batches(1, side=24)).losses[0]["cycle"] > 0
