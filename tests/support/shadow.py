"""Compares chosen steps of a training run with the literal step from the same state."""

from copy import deepcopy

import torch
from lightning.pytorch import Callback
from literal_cyclegan import LiteralCycleGAN
from literal_syndiff import LiteralSynDiff
from torch.nn.utils import get_total_norm

from mammostyle.models import CycleGAN, SynDiff

LITERAL = {CycleGAN: LiteralCycleGAN, SynDiff: LiteralSynDiff}


class Shadow(Callback):
    """Keeps the relative errors of both losses, and of each optimiser's gradient.

    It must follow the callback that seeds the step. No hook runs within a replayed step, so
    gradients are recovered from the change in Adam's first moment.
    """

    def __init__(self, model, steps):
        self.literal, self.steps = LITERAL[type(model)](model), steps
        self.loss_errors, self.gradient_errors = [], []

    def on_train_start(self, trainer, model):
        self.literal.to(model.device)

    def on_train_batch_start(self, trainer, model, batch, _):
        if trainer.global_step not in self.steps:
            return
        self.literal.load_state_dict(model.state_dict())
        for pool in {"source_pool", "target_pool"} & vars(model).keys():
            setattr(self.literal, pool, deepcopy(getattr(model, pool)))
        ours = states(model, trainer.optimizers)
        for name, state in states(self.literal, self.literal.optimisers).items():
            for key, value in ours[name].items():
                like = self.literal.get_parameter(name) if value.dim() else torch.zeros(())
                state[key] = torch.empty_like(like).copy_(value)
        self.before = {name: 1 * state.get("exp_avg", 0) for name, state in ours.items()}
        with torch.random.fork_rng([model.device] if model.on_gpu else []):
            self.expected = self.literal.step(batch, trainer.global_step)

    def on_train_batch_end(self, trainer, model, losses, *_):
        if trainer.global_step - 1 not in self.steps:
            return
        for found, expected in zip(totals(losses, model.settings), self.expected, strict=True):
            self.loss_errors.append(float((found - expected).abs() / expected))
        theirs = states(self.literal, self.literal.optimisers)
        for optimiser in trainer.optimizers:
            errors, gradients = [], []
            for name, state in states(model, [optimiser]).items():
                expected = theirs[name]["exp_avg"]
                errors.append((state["exp_avg"] - expected).norm())
                gradients.append((expected - model.settings.betas[0] * self.before[name]).norm())
            self.gradient_errors.append(float(get_total_norm(errors) / get_total_norm(gradients)))


def states(model, optimisers):
    names = {weight: name for name, weight in model.named_parameters()}
    return {
        names[weight]: optimiser.state[weight]
        for optimiser in optimisers
        for weight in optimiser.param_groups[0]["params"]
    }


def totals(losses, settings):
    """The discriminators' loss and the generators', from the parts that are logged."""

    def total(*names):
        return sum(losses.get(name, 0) for name in names)

    content = total("cycle", "reconstruction")
    content += getattr(settings, "identity_ratio", 0) * total("identity")
    making = total("adversarial", "guide_adversarial") + settings.cycle_weight * content
    return total("discriminators", "discriminator", "patchgan", "r1"), making
