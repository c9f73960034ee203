"""The commands that wrote `tests/released/91ea5b3`, which the tests repeat on a copy of it."""

from pathlib import Path

import pandas as pd
import torch

from mammostyle import load_translator

STORED = Path(__file__).parents[1] / "released" / "91ea5b3"
MADE_IN = Path("/tmp/pinned")
STEPS, STOPPED_AT = 6, 3

_TRANSLATOR = (
    "data.patch_size=32 data.stride=8 data.patches={train:8,validation:4,test:4} "
    "data.batch_size=2 metrics.dists=false"
)
# The target has no spacing, so its 128 px are enlarged to `long_side` on a guess.
_RESIDUAL = (
    f"{_TRANSLATOR} model=residual model.width=2 model.encoder=null "
    "data=whole data.spacing_mm=1.5 data.long_side=160"
)
# What is not named here is left to the release's defaults, which later ones need not share.
RUNS = {
    "cyclegan": (
        f"{_TRANSLATOR} experiment=paper model.width=2 model.blocks=1 model.pool_size=2 "
        "model.discriminator_width=2 model.discriminator_halvings=1"
    ),
    "syndiff": (
        f"{_TRANSLATOR} model=syndiff data=paper model.width=4 model.multipliers=[1] "
        "model.blocks=1 model.attention_levels=[] model.embedding_size=4 "
        "model.discriminator_width=1 model.discriminator_blocks=1 model.guide_width=1 "
        "model.guide_blocks=1 model.guide_discriminator_width=1 model.ema_decay=0.5 "
        "model.lr=0.01 test=false"
    ),
    "residual": f"{_RESIDUAL} test=false",
    "progan": (
        "model=progan model.base=[16,16] model.widths=[2,2] model.latent_size=2 "
        "model.phase_images=4 model.final_images=8 model.max_batch_size=2 "
        "model.max_critic_updates=1 model.ema_decay=0.5 model.lr=0.02 data.batch_size=2 "
        "selection.images=4 test=false"
    ),
}
OTHER_RUNS = {"finished": _RESIDUAL, "sweep": f"{_RESIDUAL} --multirun model.lr=0.004,0.008"}


def places(root, *sides):
    roots = [f"{side}.root={root / side}" for side in sides]
    return [*roots, f"cache_dir={root / 'cache'}", "workers=1", "trainer.accelerator=cpu"]


def train_command(root, name):
    sides = ["target"] if name == "progan" else ["source", "target"]
    return [
        "train",
        *(RUNS | OTHER_RUNS)[name].split(),
        *("encoders=[texture]", "metrics.kid={subsets:2,subset_size:2}"),
        *(f"trainer.max_steps={STEPS}", "trainer.val_check_interval=6"),
        *("trainer.log_every_n_steps=1", f"output_dir={root / name}", *places(root, *sides)),
    ]


def translate_command(root):
    best = root / "finished/checkpoints/best.ckpt"
    folder = root / "translation"
    return ["translate", f"checkpoint={best}", f"output_dir={folder}", *places(root, "source")]


def probe(checkpoint):
    """16 pixels of the translation of a fixed pattern."""
    waves = torch.arange(32 * 32, dtype=torch.float64).mul(0.37).sin().float().view(1, 1, 32, 32)
    translated = load_translator(checkpoint, device="cpu")(0.5 + 0.3 * waves, seeds=[0])
    return translated[0, 0, 3::8, 3::8].flatten().tolist()


def last_losses(run):
    """They follow from the weights, the optimisers' state, the settings and the patches."""
    logged = pd.read_csv(run / "metrics.csv", index_col="step").filter(like="loss/")
    return logged.loc[[STEPS]].max().dropna().to_dict()
