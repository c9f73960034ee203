"""One training step of the default progressive GAN, at 1280×1024, in the middle of its last fade.

python benchmarks/progan_step.py --batch-size 1 --critic-updates 1
"""

import argparse
import resource
import time
from dataclasses import astuple

import torch
from lightning.pytorch import Trainer

from mammostyle.console import messages
from mammostyle.models.progan import ProGAN, ProGANSettings
from mammostyle.models.progan.growth import Growth, Moment
from mammostyle.models.progan.synthesiser import Condition
from mammostyle.training.hardware import Hardware


class LastFade(Growth):
    """Here both of the largest stages' image layers are in use."""

    def at(self, step: int) -> Moment:
        return super().at(self.growing_steps - self._steps(self.doublings, self.phase_images) // 2)


@messages()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch-size", type=int, default=4)
    parser.add_argument("--critic-updates", type=int, default=5)
    options = parser.parse_args()

    hardware, settings = Hardware(), ProGANSettings(max_critic_updates=options.critic_updates)
    model = ProGAN(settings, LastFade(*astuple(settings.growth(options.batch_size, ranks=1))))
    count = options.batch_size * options.critic_updates
    labels = model.synthesiser.conditions.labels([Condition("CC", 0.5)] * count)
    batch = torch.rand(count, 1, *settings.frame.shape()), labels
    before = {name: weight.clone() for name, weight in model.named_parameters()}

    trainer = Trainer(
        accelerator=hardware.device.type,
        devices=1,
        precision=hardware.lightning_precision,
        max_steps=1,
        barebones=True,
    )
    start = time.process_time()
    trainer.fit(hardware.arrange(model), torch.utils.data.DataLoader([batch], batch_size=None))
    print(f"{hardware.device}, {hardware.lightning_precision}, {tuple(batch[0].shape)} real images")
    print(f"{time.process_time() - start:.0f} s of CPU time")
    print(f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.1f} GiB of memory")
    if torch.cuda.is_available():
        print(f"{torch.cuda.max_memory_allocated() / 2**30:.1f} GiB on the GPU")
    for name in ("generator", "critic"):
        weights = dict(model.get_submodule(name).named_parameters(prefix=name))
        moved = sum(w.numel() for key, w in weights.items() if not w.equal(before[key]))
        finite = all(weight.isfinite().all() for weight in weights.values())
        total = sum(weight.numel() for weight in weights.values())
        print(f"{name}: {total:,} parameters, {moved:,} in tensors that moved; finite: {finite}")


if __name__ == "__main__":
    main()
