"""What Ahmed, Thomas and Bench (2025, arXiv 2502.02475) found, and how a run departs from it."""

from dataclasses import asdict
from typing import Any

from mammostyle.evaluation.settings import MetricSettings
from mammostyle.imaging.prepare import Preprocessing
from mammostyle.models import MODELS
from mammostyle.report.comparison.runs import ROLES, Run
from mammostyle.report.dotted import dotted, spelled

Task = tuple[str, str]

_COLUMNS = {
    "cyclegan": ("ssim", "psnr", "mse", "dists", "fsim", "fid", "kid", "kid_std"),
    "syndiff": ("ssim", "psnr", "cw_ssim_1d", "dists", "fid", "kid", "kid_std"),
    "untranslated": ("fid", "kid", "kid_std"),
}
# Tables II to V. They are text, so that each value keeps the digits that it was printed with.
_ROWS: dict[str, dict[Task, str]] = {
    "cyclegan": {
        ("cmmd", "cbis"): "0.86 23.7 0.0048 0.1378 0.91 32.7 0.0219 0.0055",
        ("cbis", "cmmd"): "0.95 33.5 0.0016 0.0656 0.97 21.4 0.0099 0.0034",
        ("cmmd", "vdm"): "0.96 29.5 0.0018 0.0903 0.97 30.5 0.0079 0.0040",
        ("vdm", "cmmd"): "0.95 27.0 0.0024 0.1333 0.96 23.2 0.0091 0.0036",
        ("vdm", "cbis"): "0.90 24.3 0.0046 0.1081 0.95 18.7 0.0060 0.0036",
        ("cbis", "vdm"): "0.96 33.0 0.0015 0.0707 0.98 40.4 0.0164 0.0059",
    },
    "syndiff": {
        ("cmmd", "cbis"): "0.71 21.4 0.93 0.1427 15.2 0.0044 0.0027",
        ("cbis", "cmmd"): "0.75 20.9 0.92 0.1260 20.0 0.0091 0.0027",
        ("cmmd", "vdm"): "0.57 19.1 0.96 0.1453 34.2 0.0110 0.0043",
        ("vdm", "cmmd"): "0.59 19.4 0.95 0.1256 24.1 0.0074 0.0031",
        ("vdm", "cbis"): "0.52 19.6 0.94 0.1200 19.8 0.0080 0.0035",
        ("cbis", "vdm"): "0.54 19.7 0.94 0.1040 34.9 0.0157 0.0057",
    },
    "untranslated": {
        ("cmmd", "cbis"): "35.2 0.0220 0.0047",
        ("cbis", "cmmd"): "35.2 0.0220 0.0047",
        ("cmmd", "vdm"): "37.2 0.0173 0.0040",
        ("vdm", "cmmd"): "37.2 0.0173 0.0040",
        ("vdm", "cbis"): "44.8 0.0300 0.0063",
        ("cbis", "vdm"): "44.8 0.0300 0.0063",
    },
}
_TRAINING = {
    "cyclegan": {"pairing": "random", "augmentation": {"flip": True, "zoom": 286 / 256}},
    "syndiff": {"pairing": "fixed", "augmentation": {"flip": False, "zoom": 1.0}},
}
_TRAINING_PATCHES, _TEST_PATCHES = 1500, 3500

DEPARTURES = (
    "The patches are not the paper's, which it does not list. We split by person, where it keeps "
    "only images apart, and by default take at most 10 patches from an image.",
    "Our breast mask replaces plain Otsu thresholding, and an image's pixels, not its laterality, "
    "decide whether it is flipped.",
    "Images are padded to whole windows and never shrunk. The paper pads to 2224 px, which they "
    "do not fit.",
    "The models are our implementations. CycleGAN takes one channel in floating point, not three "
    "of 8 bits, and SynDiff trains 100 epochs, where its official code runs one more.",
    "On a GPU that has it, training is in mixed bfloat16 unless trainer.precision=32-true.",
    "The paper names no library for FID, KID or CW-SSIM. Ours resize as torch-fidelity does, and "
    "its CW-SSIM stands under our 1-D index, which it probably is.",
)


def replicates(run: Run) -> bool:
    """Whether the published values may stand beside this run's."""
    settings = run.settings
    intended = settings.get("experiment") == "paper" and run.model in _TRAINING
    return intended and not settings["phantom"] and _task(run) in _ROWS[run.model]


def published(run: Run, *, baseline: bool = False) -> dict[str, str]:
    """The paper's scores for the task and model of `run`, or none if it is no replication."""
    if not replicates(run):
        return {}
    table = "untranslated" if baseline else run.model
    return dict(zip(_COLUMNS[table], _ROWS[table][_task(run)].split(), strict=True))


def overrides(run: Run) -> list[str]:
    """Each recorded setting of a replication that is not as `experiment=paper` has it."""
    ours = dotted(run.settings) | {"encoders": list(run.settings["encoders"])}
    changed = [
        f"{key}={spelled(ours.get(key))} instead of {spelled(value)}"
        for key, value in dotted(_protocol(run)).items()
        if spelled(ours.get(key)) != spelled(value) and ours.get(key) != value
    ]
    if "inception" not in ours["encoders"]:
        changed.append(f"encoders={spelled(ours['encoders'])}, without inception")
    filters = tuple(f"{role}.where." for role in ROLES)
    return changed + [f"{key}={spelled(ours[key])}" for key in ours if key.startswith(filters)]


def _task(run: Run) -> Task:
    source, target = (run.settings.get(role, {}).get("layout", "") for role in ROLES)
    return source, target


def _protocol(run: Run) -> dict[str, Any]:
    """From the library's defaults and not from conf/, which a user may have edited."""
    model = asdict(MODELS[run.model].settings_type())
    metrics = asdict(MetricSettings(normalise_outputs=True, dists=True))
    for key in ("batch_size", "side_studies", "dists_weights"):
        del metrics[key]
    domains = {
        role: {
            "patches": _TEST_PATCHES,
            "preprocessing": asdict(Preprocessing(mask="none" if layout == "cmmd" else "breast")),
        }
        for role, layout in zip(ROLES, _task(run), strict=True)
    }
    training = {
        "patches": {"train": _TRAINING_PATCHES},
        "batch_size": 1,
        "max_steps": model["epochs"] * _TRAINING_PATCHES,
        "ranks": 1,
        "selection": {"checkpoint": "last"},
        **_TRAINING[run.model],
    }
    return {
        "model": model,
        "training": training,
        "step": model["epochs"] * _TRAINING_PATCHES,
        "direction": "forward",
        "split": "test",
        "split_seed": 0,
        **domains,
        "metrics": metrics,
    }
