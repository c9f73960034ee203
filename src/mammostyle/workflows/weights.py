"""`weights`"""

import shlex
from collections.abc import Callable
from functools import partial
from pathlib import Path

import huggingface_hub.constants
import torch

from mammostyle.errors import UserError
from mammostyle.metrics import load_dists
from mammostyle.workflows.results import Result
from mammostyle.workflows.scoring import build_encoder
from mammostyle.workflows.settings import RunSettings


def weights(settings: RunSettings) -> Result:
    """Fetch and load every pretrained network of a run. One error names all that are missing."""

    def encoder_file(name: str) -> Path | None:
        return build_encoder(name, settings).weights_file

    names = filter(None, [*settings.encoders, getattr(settings.model.settings, "encoder", None)])
    jobs: dict[str, Callable[[], Path | None]] = {n: partial(encoder_file, n) for n in names}
    if settings.metrics.dists:
        jobs["dists"] = lambda: load_dists(settings.metrics.dists_weights).vgg.weights_file
    lines, failures = [], {}
    for name, job in jobs.items():
        try:
            lines.append(f"{name:<14}{job() or 'needs no weights'}")
        except UserError as error:
            lines.append(f"{name:<14}MISSING")
            failures[name] = str(error)

    home = Path(torch.hub.get_dir()).parent
    folders = {"TORCH_HOME": home, "HF_HOME": huggingface_hub.constants.HF_HOME}
    exports = " ".join(f"{name}={shlex.quote(str(folder))}" for name, folder in folders.items())
    lines.append("\nWithout internet, name these folders or your copies of them:\n")
    lines.append(f"export {exports} HF_HUB_OFFLINE=1")
    if failures:
        heading = f"{len(failures)} of {len(jobs)} are missing: {', '.join(failures)}."
        raise UserError("\n\n".join([heading, *failures.values(), "\n".join(lines)]))
    return Result(home, lines)
