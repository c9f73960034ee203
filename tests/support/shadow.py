"""Compares chosen steps of a training run with the literal step from the same state."""

import re
from collections import defaultdict
from copy import deepcopy
from itertools import groupby

import torch
from lightning.pytorch import Callback
from literal_cyclegan import LiteralCycleGAN
from literal_syndiff import LiteralSynDiff
from torch.nn.utils import get_total_norm

from mammostyle.models import CycleGAN, SynDiff

LITERAL = {CycleGAN: LiteralCycleGAN, SynDiff: LiteralSynDiff}
NETWORK = re.compile(r"(source\.|target\.)?\w+")


class Shadow(Callback):
    """Keeps the relative errors of both losses, and of each network's gradient, step by step.

    It must follow the callback that seeds the step. Gradients are recovered from the change in
    Adam's first moment, so they are the ones that were applied.
    """

    def __init__(self, model, steps):
        self.literal, self.steps = LITERAL[type(model)](model), steps
        self.loss_errors, self.errors = [], defaultdict(list)
        self.rounding = defaultdict(list)
        """In a bf16 run, the errors of the literal step under plain autocast."""
        self.size_errors = defaultdict(list)
        """Of the length of each network's gradient and update, which rounding hardly changes."""

    @property
    def gradient_errors(self):
        return [error for errors in self.errors.values() for error in errors]

    def on_train_start(self, trainer, model):
        self.literal.to(model.device)

    def on_train_batch_start(self, trainer, model, batch, _):
        if trainer.global_step not in self.steps:
            return
        ours = states(model, trainer.optimizers)
        self.before = {name: 1 * state.get("exp_avg", 0) for name, state in ours.items()}
        self.weights = {name: weight.detach().clone() for name, weight in model.named_parameters()}
        rounded = None
        if trainer.precision == "bf16-mixed":
            with torch.autocast(model.device.type, torch.bfloat16, cache_enabled=False):
                _, rounded = self._literal_step(trainer, model, batch)
        self.expected_losses, self.expected = self._literal_step(trainer, model, batch)
        if rounded:
            compare(rounded, self.expected, self.rounding)

    def on_train_batch_end(self, trainer, model, losses, *_):
        if trainer.global_step - 1 not in self.steps:
            return
        pairs = zip(totals(losses, model.settings), self.expected_losses, strict=True)
        self.loss_errors += [float((found - wanted).abs() / wanted) for found, wanted in pairs]
        found = self._gradients(model, trainer.optimizers)
        compare(found, self.expected, self.errors)
        for what, ours, theirs in (
            ("gradient", found, self.expected),
            ("update", self._updates(model), self._updates(self.literal)),
        ):
            sizes = lengths(theirs)
            for network, size in lengths(ours).items():
                self.size_errors[f"{what} of {network}"].append(abs(size / sizes[network] - 1))

    def _literal_step(self, trainer, model, batch):
        """Its losses and gradients, from the model's state and with the model's noise."""
        self.literal.load_state_dict(model.state_dict())
        for pool in {"source_pool", "target_pool"} & vars(model).keys():
            setattr(self.literal, pool, deepcopy(getattr(model, pool)))
        ours = states(model, trainer.optimizers)
        for name, state in states(self.literal, self.literal.optimisers).items():
            state.clear()
            for key, value in ours[name].items():
                like = self.literal.get_parameter(name) if value.dim() else torch.zeros(())
                state[key] = torch.empty_like(like).copy_(value)
        with torch.random.fork_rng([model.device] if model.on_gpu else []):
            losses = self.literal.step(batch, trainer.global_step)
        return losses, self._gradients(self.literal, self.literal.optimisers)

    def _gradients(self, model, optimisers):
        kept, moments = model.settings.betas[0], states(model, optimisers)
        return {name: each["exp_avg"] - kept * self.before[name] for name, each in moments.items()}

    def _updates(self, model):
        return {name: w.detach() - self.weights[name] for name, w in model.named_parameters()}


def lengths(tensors):
    """By network, since a large gradient would hide a fault in a small one."""
    networks = groupby(tensors, lambda name: NETWORK.match(name)[0])
    return {each: float(get_total_norm([tensors[n] for n in names])) for each, names in networks}


def compare(found, expected, errors):
    sizes = lengths(expected)
    for network, error in lengths({name: found[name] - expected[name] for name in found}).items():
        errors[network].append(error / sizes[network])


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
