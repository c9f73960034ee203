"""The protocol of Ahmed, Thomas and Bench (2025), and where a replication departs from it.

The protocol is written out, under the keys of `scores.json`, so that no default can change it.
"""

from typing import Any

from mammostyle.report.comparison.runs import ROLES, Run
from mammostyle.report.saved_settings import flat_settings, spelled

# Section II.E.
_PREPROCESSING = {
    "window": "none",
    "orient": "tag",
    "spacing_mm": None,
    "long_side": None,
    "normalise": "minmax",
    "fit": "pad",
    "patch_size": 256,
    "stride": 246,
    "min_tissue": 0.99,
    "equalise": True,
}
_MASKS = {"vdm": "otsu", "cbis": "otsu", "cmmd": "none"}
_TRAINING_PATCHES, _TEST_PATCHES = 1500, 3500

# Section II.F: the official defaults, but for SynDiff's cycle weight.
_MODELS: dict[str, dict[str, Any]] = {
    "cyclegan": {
        "epochs": 200,
        "width": 64,
        "blocks": 9,
        "discriminator_width": 64,
        "discriminator_halvings": 3,
        "cycle_weight": 10,
        "identity_ratio": 0.5,
        "pool_size": 50,
        "lr": 2e-4,
        "betas": [0.5, 0.999],
    },
    "syndiff": {
        "epochs": 100,
        "width": 64,
        "multipliers": [1, 1, 2, 2, 4, 4],
        "blocks": 2,
        "attention_levels": [4],
        "embedding_size": 256,
        "discriminator_width": 128,
        "discriminator_blocks": 6,
        "guide_width": 64,
        "guide_blocks": 6,
        "guide_discriminator_width": 64,
        "cycle_weight": 1000,
        "r1_gamma": 1,
        "r1_interval": 10,
        "lr": 1.6e-4,
        "discriminator_lr": 1e-4,
        "final_lr": 1e-5,
        "betas": [0.5, 0.9],
        "ema_decay": 0.999,
        "remedy": False,
    },
}
_LOADING = {
    "cyclegan": {"pairing": "random", "augmentation": {"flip": True, "zoom": 286 / 256}},
    "syndiff": {"pairing": "fixed", "augmentation": {"flip": False, "zoom": 1}},
}

# Sections II.E and III. Linear resampling is ANTsPy's default, and gives the blur of figure 3.
_METRICS = {
    "normalise_outputs": True,
    "ssim_window": "uniform",
    "dists": True,
    "registration": {"resampling": "linear", "crop": 5},
    "fid_precision": "float64",
    "kid": {"subsets": 50, "subset_size": 100},
}

DEPARTURES = (
    "The patches are not the paper's, which it does not list. We split by patient, where it keeps "
    "only images apart, hold some patients back for validation, and by default take at most 10 "
    "patches from an image.",
    "Images are padded to whole windows and never shrunk. The paper pads to 2224 px, which they "
    "do not fit.",
    "MONOCHROME1 is inverted before Otsu's threshold, not after it, which would select the air. "
    "Declared padding stays out of its histogram. An image of unknown laterality is oriented by "
    "its pixels.",
    "The darkest pixel inside the mask, not in the whole image, is normalised to 0, and a patch's "
    "99% of non-zero pixels are counted as pixels inside the mask.",
    "The models are our implementations. CycleGAN takes one channel in floating point, not three "
    "of 8 bits, and SynDiff trains 100 epochs, where its official code runs one more.",
    "The official models train in float32, and so do ours unless trainer.precision is given.",
    "Shifts are found by our own estimator, not by ANTsPy, and mirrored tissue, not black, fills "
    "the edge that registration uncovers.",
    "SSIM, PSNR, MSE, FSIM and DISTS are our implementations, not scikit-image's, piq's and the "
    "DISTS repository's. They are tested against the first two, and DISTS against torchmetrics.",
    "FID is ours, where the paper's is torchmetrics' (section III.D). It has the Inception network "
    "and resizing of torchmetrics 1.6, and rounds images to 8 bits, which torchmetrics truncates.",
    "The paper names no library for KID or CW-SSIM. Our KID uses the features of our FID, and the "
    "paper's CW-SSIM stands under our 1-D index, which it probably is.",
)
"""What no setting makes as the paper has it, or what the paper leaves open."""


def overrides(run: Run) -> list[str]:
    """Each recorded setting of a replication that is not the paper's."""
    ours = flat_settings(run.settings) | {"encoders": list(run.settings["encoders"])}
    changed = [
        f"{key}={spelled(ours.get(key))} instead of {spelled(value)}"
        for key, value in flat_settings(_protocol(run)).items()
        if ours.get(key) != value
    ]
    if "inception" not in ours["encoders"]:
        changed.append(f"encoders={spelled(ours['encoders'])}, without inception")
    filters = tuple(f"{role}.where." for role in ROLES)
    return changed + [f"{key}={spelled(ours[key])}" for key in ours if key.startswith(filters)]


def _protocol(run: Run) -> dict[str, Any]:
    model = _MODELS[run.model]
    steps = model["epochs"] * _TRAINING_PATCHES
    domains = {
        role: {
            "patches": _TEST_PATCHES,
            "preprocessing": {"mask": _MASKS[run.settings[role]["layout"]], **_PREPROCESSING},
        }
        for role in ROLES
    }
    training = {
        "patches": {"train": _TRAINING_PATCHES},
        "batch_size": 1,
        "max_steps": steps,
        "ranks": 1,
        "selection": {"checkpoint": "last"},
        **_LOADING[run.model],
    }
    return {
        "model": model,
        "training": training,
        "step": steps,
        "direction": "forward",
        "split": "test",
        **domains,
        "metrics": _METRICS,
    }
