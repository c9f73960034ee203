"""Compiling a model's networks, and keeping them compiled only if a step comes out as it should."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor, nn

from mammostyle.models.base import TranslationModel
from mammostyle.training.hardware import Hardware

Batch = tuple[Tensor, Tensor]
Step = dict[str, Tensor]
"""By description, each loss as a scalar and each network's gradient as a vector."""

# Relative errors that rounding may cause: in a loss, and in the length of a gradient.
_TOLERANCES = {"32-true": (0.01, 0.1), "bf16-mixed": (0.05, 0.3)}
# The size of one rounding. A GPU's float32 convolutions use TF32, which keeps 10 bits.
_ROUNDING = {"32-true": 2**-11, "bf16-mixed": 2**-8}


def compile_checked(model: TranslationModel[Any], batch: Batch, hardware: Hardware) -> str | None:
    """Compile the model's networks, and compare a step on `batch` with the eager one.

    The model needs a Trainer, which need not have begun, and all ranks call this together. Weights,
    pools and random generators are left as they were.

    Returns:
        None if the steps agree. Otherwise what went wrong, and the model is eager again.
    """
    with _on_trial(model) as checkpoint:
        eager = _step(model, batch, checkpoint)
        rounding = _ROUNDING[hardware.lightning_precision]
        source, target = (each * (1 - rounding * torch.rand_like(each)) for each in batch)
        nudged = _step(model, (source, target), checkpoint)
        graphs = hardware.cuda_graph and model.on_gpu
        try:
            # Unlike the eager group norm of a GPU, a compiled one keeps this layout.
            if hardware.memory_format == "auto":
                model.to(memory_format=torch.channels_last)
            model.compile_networks(graphs=graphs)
            # torch first warms a graph up, then records it, and only then replays it.
            for _ in range(3 if graphs else 1):
                compiled = _step(model, batch, checkpoint)
        except Exception as error:  # Compilers, drivers and kernels each have their own.
            fault: str | None = f"{type(error).__name__}: {error}".splitlines()[0]
        else:
            fault = _mismatch(compiled, eager, nudged, hardware.lightning_precision)
    if fault:
        make_eager(model, hardware)
    return fault


def make_eager(model: nn.Module, hardware: Hardware) -> None:
    """Undo `compile_checked`."""
    for module in model.modules():
        module._compiled_call_impl = None  # `nn.Module.compile` sets this, and has no inverse.
    if hardware.memory_format == "auto":
        hardware.arrange(model.to(memory_format=torch.contiguous_format))


def wake(model: nn.Module) -> None:
    """Redraw the layers that start out near zero, which hide any fault in what they are fed."""
    for weight in model.parameters():
        if weight.dim() > 1 and weight.abs().max() < 1e-3:
            nn.init.xavier_uniform_(weight)


@contextmanager
def _on_trial(model: TranslationModel[Any]) -> Iterator[dict[str, Any]]:
    """Wake the model, yield what it adds to a checkpoint, and in the end put everything back."""
    weights = {name: each.to("cpu", copy=True) for name, each in model.state_dict().items()}
    checkpoint = {"global_step": model.steps_taken, "optimizer_states": []}
    model.on_save_checkpoint(checkpoint)
    try:
        with torch.random.fork_rng([model.device] if model.on_gpu else []):
            wake(model)
            yield checkpoint
    finally:
        model.zero_grad()
        model.load_state_dict(weights)
        model.on_load_checkpoint(checkpoint)


def _step(model: TranslationModel[Any], batch: Batch, checkpoint: Mapping[str, Any]) -> Step:
    """A step that always has the same noise, and in which no optimiser moves."""
    networks = [(name, each) for name, each in model.named_modules() if each in model.compilable()]
    owners = {weight: name for name, network in networks for weight in network.parameters()}
    gradients = defaultdict(list)

    def descend(index: int, loss: Tensor, rate: float | None = None) -> None:
        loss.backward()
        for weight in model.parameters():
            if weight.grad is not None:
                owner = owners.get(weight, f"optimiser {index}")
                gradients[f"the gradient of {owner}"].append(weight.grad.flatten().cpu().clone())
        model.zero_grad()
        torch.clear_autocast_cache()

    model.on_load_checkpoint(deepcopy(dict(checkpoint)))
    torch.default_generator.manual_seed(0)
    if model.on_gpu:
        torch.cuda.manual_seed(0)
    torch.compiler.cudagraph_mark_step_begin()
    precision = model.trainer.precision_plugin
    with patch.object(model, "descend", descend), precision.train_step_context():
        losses = model.learn(*(2 * patches - 1 for patches in batch))
    return {f"the {name} loss": loss.detach().float().cpu() for name, loss in losses.items()} | {
        name: torch.cat(parts) for name, parts in gradients.items()
    }


def _mismatch(compiled: Step, eager: Step, nudged: Step, precision: str) -> str | None:
    """The first loss or gradient that is further off than rounding explains.

    Rounding tips ReLUs over, which in bf16 can turn a gradient by tens of degrees. The `nudged`
    step, whose input is off by one rounding, shows how far.
    """
    of_loss, of_length = _TOLERANCES[precision]
    for name, wanted in eager.items():
        found = compiled.get(name)
        if found is None or found.shape != wanted.shape:
            return f"{name} is incomplete"
        error, size = (found - wanted).norm(), wanted.norm()
        allowed = 2 * (nudged[name] - wanted).norm()
        if wanted.dim():
            agrees = error <= allowed + 0.05 * size and abs(found.norm() - size) <= of_length * size
        else:
            agrees = error <= allowed + of_loss * size + 1e-6
        if not agrees:
            return f"{name} is {float(error / size):.0%} off the eager one"
    return None
