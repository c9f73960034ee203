from copy import deepcopy
from dataclasses import replace

import pytest
import torch
from lightning.pytorch import Callback
from stepping import take_steps
from torch.nn.functional import cross_entropy

from mammostyle.digest import derive_seed
from mammostyle.errors import UserError
from mammostyle.models.progan import ProGAN, ProGANSettings
from mammostyle.models.progan.losses import gradient_penalty, label_loss
from mammostyle.models.progan.synthesiser import Condition, Conditions

# With batches of 2, the phases take 3, 2, 2 and 1 steps.
TINY = ProGANSettings(
    widths=(6, 5, 4),
    latent_size=7,
    phase_images=6,
    final_images=6,
    max_batch_size=2,
    max_critic_updates=3,
)
LABELS = torch.tensor([[1.0, 0.0, 0.5], [0.0, 1.0, -1.0]])


def tiny(**changes):
    torch.manual_seed(0)
    settings = replace(TINY, **changes)
    model = ProGAN(settings, settings.growth(batch_size=2, ranks=1))
    batches = [
        (
            torch.rand(2 * now.critic_updates, 1, *settings.frame.shape(now.stage)),
            LABELS.repeat(now.critic_updates, 1),
        )
        for now in map(model.growth.at, range(model.growth.steps))
    ]
    return model, batches


def test_the_penalty_of_a_linear_critic_follows_from_its_slope():
    def critic(images, depth):
        return (images.flatten(1) * torch.tensor([3.0, 4.0])).sum(dim=1), None

    real, fake = torch.rand(2, 5, 1, 1, 2)
    assert gradient_penalty(critic, real, fake, 0).item() == pytest.approx((5 - 1) ** 2)


def test_an_unknown_view_costs_nothing():
    assert label_loss(torch.tensor([[9.0, -9.0, 1.0]]), torch.tensor([[0.0, 0.0, 3.0]])) == 4


def test_a_step_has_the_gradients_of_the_published_losses():
    model, batches = tiny()
    generator, critic = deepcopy(model.generator), deepcopy(model.critic)
    (found,) = take_steps(model, batches[:1]).gradients

    def mislabelling(guesses):
        size = (guesses[:, 2] - LABELS[:, 2]).square().mean()
        return cross_entropy(guesses[:, :2], torch.tensor([0, 1])) + size

    torch.manual_seed(derive_seed(0, "step", 0, 0))
    real, fake = 2 * batches[0][0] - 1, generator(torch.randn(2, 7), LABELS, 0).detach()
    share = torch.rand(2, 1, 1, 1)
    mix = ((1 - share) * real + share * fake).requires_grad_()
    (slope,) = torch.autograd.grad(critic(mix, 0)[0].sum(), mix, create_graph=True)
    (on_real, real_guesses), (on_fake, fake_guesses) = critic(real, 0), critic(fake, 0)
    penalty = (slope.square().sum(dim=(1, 2, 3)).sqrt() - 1) ** 2
    loss = (on_fake - on_real + 10 * penalty + 0.001 * on_real**2).mean()
    (loss + mislabelling(real_guesses) + mislabelling(fake_guesses)).backward()
    # The generator meets the critic as its update has left it.
    scores, guesses = model.critic(generator(torch.randn(2, 7), LABELS, 0), 0)
    (mislabelling(guesses) - scores.mean()).backward()

    weights = [*critic.named_parameters("critic"), *generator.named_parameters("generator")]
    expected = {name: weight.grad for name, weight in weights if weight.grad is not None}
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-6)


def test_critic_updates_rise_and_adam_restarts_with_each_phase():
    class AdamSteps(Callback):
        def on_train_batch_end(self, trainer, model, *_):
            counts.append(
                int(trainer.optimizers[1].state[model.generator.stages[0][1].bias]["step"])
            )

    counts = []
    rates = take_steps(*tiny(), callbacks=[AdamSteps()]).rates
    assert rates == [[0.0015] * (updates + 1) for updates in (1, 1, 1, 2, 2, 2, 2, 3, 3)]
    assert counts == [1, 2, 3, 1, 2, 1, 2, 1, 1]


def test_samples_come_from_the_average_of_the_generator():
    model, batches = tiny(ema_decay=0.75)
    start = model.generator.to_image[0].weight.clone()
    take_steps(model, batches[:1])
    end, average = (g.to_image[0].weight for g in (model.generator, model.synthesiser.generator))
    torch.testing.assert_close(average - start, 0.25 * (end - start), atol=1e-6, rtol=0)
    assert (end - start).abs().min() > 1e-3


def test_every_weight_learns_in_mixed_precision():
    model, batches = tiny()
    start = deepcopy(model.state_dict())
    take_steps(model, batches, precision="bf16-mixed")
    for name, weight in model.named_parameters():
        assert weight.isfinite().all(), name
        assert name.startswith("synthesiser") or not weight.equal(start[name]), name
    assert model.synthesiser.is_grown


@pytest.fixture
def conditions():
    fitted = Conditions(["CC", "MLO", "ML"])
    seen = [("CC", 0.2), ("CC", 0.2), ("CC", 0.2), ("MLO", 0.6), ("MLO", 0.6), ("XCCL", 0.6)]
    fitted.fit([Condition(*each) for each in seen])
    return fitted


def test_a_label_is_the_view_and_the_standardised_size(conditions):
    labels = conditions.labels([Condition("MLO", 0.8), Condition("XCCL", 0.2)])
    torch.testing.assert_close(labels, torch.tensor([[0.0, 1, 0, 2], [0, 0, 0, -1]]))


def test_what_is_not_chosen_is_drawn_as_in_training(conditions):
    drawn = [(each.view, round(each.mask_size, 3)) for each in conditions.draw(600, seed=0)]
    for pair, expected in {("CC", 0.2): 300, ("MLO", 0.6): 200, (None, 0.6): 100}.items():
        assert drawn.count(pair) == pytest.approx(expected, abs=35)
    assert set(conditions.draw(9, seed=0, size=0.3)) >= {Condition("CC", 0.3)}


def test_only_what_was_seen_can_be_chosen(conditions):
    with pytest.raises(UserError, match=r"Choose from: CC, MLO\."):
        conditions.draw(1, seed=0, view="ML")
    with pytest.raises(UserError, match=r"only 0\.2 to 0\.6"):
        conditions.draw(1, seed=0, size=0.7)
