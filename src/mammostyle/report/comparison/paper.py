"""The scores that Ahmed, Thomas and Bench (2025, arXiv 2502.02475) published."""

from mammostyle.report.comparison.runs import ROLES, Run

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


def replicates(run: Run) -> bool:
    """Whether the published values may stand beside this run's."""
    settings = run.settings
    intended = settings.get("experiment") == "paper" and run.model in ("cyclegan", "syndiff")
    return intended and not settings["phantom"] and _task(run) in _ROWS[run.model]


def published(run: Run, *, baseline: bool = False) -> dict[str, str]:
    """The paper's scores for the task and model of `run`, or none if it is no replication."""
    if not replicates(run):
        return {}
    table = "untranslated" if baseline else run.model
    return dict(zip(_COLUMNS[table], _ROWS[table][_task(run)].split(), strict=True))


def _task(run: Run) -> Task:
    source, target = (run.settings.get(role, {}).get("layout", "") for role in ROLES)
    return source, target
