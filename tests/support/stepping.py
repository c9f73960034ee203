"""Runs a model's steps on given batches, through a real Trainer."""

import torch
from lightning.pytorch import Callback, Trainer

from mammostyle.training.seeding import StepSeeding


class Recorder(Callback):
    """Keeps each step's losses, and each optimiser's rate and gradients as it steps."""

    def __init__(self):
        self.losses, self.rates, self.gradients = [], [], []

    def on_train_start(self, trainer, model):
        names = {weight: name for name, weight in model.named_parameters()}

        def record(optimiser, *_):
            group = optimiser.param_groups[0]
            self.rates[-1].append(group["lr"])
            self.gradients[-1] |= {
                names[weight]: weight.grad.clone()
                for weight in group["params"]
                if weight.grad is not None
            }

        for optimiser in trainer.optimizers:
            optimiser.register_step_pre_hook(record)

    def on_train_batch_start(self, *_):
        self.rates.append([])
        self.gradients.append({})

    def on_train_batch_end(self, trainer, model, outputs, *_):
        self.losses.append({name: float(loss) for name, loss in outputs.items()})


def take_steps(model, batches, *, precision="32-true", accelerator="cpu", callbacks=()):
    recorder = Recorder()
    trainer = Trainer(
        accelerator=accelerator,
        devices=1,
        precision=precision,
        max_steps=len(batches),
        callbacks=[StepSeeding(0), recorder, *callbacks],
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    trainer.fit(model, torch.utils.data.DataLoader(batches, batch_size=None))
    assert trainer.global_step == len(batches)
    return recorder


def random_batches(steps, batch_size=2, side=32, dtype=torch.float32):
    generator = torch.Generator().manual_seed(1)
    shape = (steps, 2, batch_size, 1, side, side)
    return [tuple(pair) for pair in torch.rand(shape, generator=generator, dtype=dtype)]
