"""Short runs of narrow models through the real Trainer, on any path."""

import numpy as np
import torch
from lightning.pytorch import Callback

from mammostyle.datasets.record import Record
from mammostyle.models import build_model
from mammostyle.patches.datamodule import Loading, PatchDataModule
from mammostyle.patches.store import Patches
from mammostyle.training.seeding import StepSeeding
from mammostyle.training.trainer import build_trainer

STEPS = 14
# Within STEPS the pools fill, the rates and the remedy fade, and every kind of step recurs.
NARROW = {
    "cyclegan": {"width": 8, "blocks": 1, "discriminator_width": 8, "pool_size": 4},
    "syndiff": {
        "width": 8,
        "multipliers": [1, 2],
        "blocks": 1,
        "attention_levels": [],
        "embedding_size": 8,
        "discriminator_width": 4,
        "discriminator_blocks": 2,
        "guide_width": 4,
        "guide_blocks": 1,
        "guide_discriminator_width": 4,
        "r1_interval": 4,
        "remedy": False,  # As in the literal step.
    },
}


def narrow(name, **settings):
    """With no layer near zero, so that every gradient is worth comparing."""
    torch.manual_seed(0)
    model = build_model({"name": name, **NARROW[name], **settings})
    for weight in model.parameters():
        weight.data += 0.05 * torch.randn_like(weight)
    return model


def noise_data(folder, side, loading, count=50):
    """Noise in a real patch store."""
    pixels = np.random.default_rng(0).integers(2**16, size=(count, side, side), dtype=np.uint16)
    np.save(folder / "pixels.npy", pixels)
    records = [Record(folder / f"{n}.png", f"{n}.png", str(n)) for n in range(count)]
    patches = Patches(folder, records, [(0, 0)] * count, {})
    return PatchDataModule(patches, patches, loading, seed=0, endless=True)


class SaveAt(Callback):
    def __init__(self, step, path):
        self.step, self.path = step, path

    def on_train_batch_end(self, trainer, *_):
        if trainer.global_step == self.step:
            trainer.save_checkpoint(self.path, weights_only=False)


class NoProvenance:
    def entry(self):
        return {}


def fit(model, hardware, folder, *callbacks, resume=None, steps=STEPS):
    """Returns the final weights."""
    trainer = build_trainer(hardware, steps, [StepSeeding(0), *callbacks], [], NoProvenance())
    data = noise_data(folder, 32, Loading(batch_size=2))
    trainer.fit(hardware.arrange(model), data, ckpt_path=resume, weights_only=True)
    assert trainer.global_step == steps
    return model.state_dict()
