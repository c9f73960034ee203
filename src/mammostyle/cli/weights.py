"""`mammostyle weights`"""

import shlex
from functools import partial
from pathlib import Path

import huggingface_hub.constants
import torch

from mammostyle.cli.config import Config, Request
from mammostyle.cli.overrides import check_choice
from mammostyle.cli.testing import ScoringKeys, build_encoder
from mammostyle.errors import UserError
from mammostyle.metrics import load_dists
from mammostyle.settings import parse


def run(request: Request) -> None:
    config = request.config
    keys = parse(ScoringKeys, config)
    for name in keys.encoders:
        check_choice("encoders", name, config["encoder"])
    names = filter(None, [*keys.encoders, config["model"].get("encoder")])
    jobs = {name: partial(_encoder, name, config) for name in names}
    if keys.metrics.dists:
        jobs["dists"] = partial(_dists, keys.metrics.dists_weights)

    failures = {}
    for name, job in jobs.items():
        try:
            print(f"{name:<14}{job()}")
        except UserError as error:
            print(f"{name:<14}MISSING")
            failures[name] = str(error)
    folders = {
        "TORCH_HOME": Path(torch.hub.get_dir()).parent,
        "HF_HOME": huggingface_hub.constants.HF_HOME,
    }
    exports = " ".join(f"{name}={shlex.quote(str(folder))}" for name, folder in folders.items())
    print(
        "\nWithout internet, name these folders or your copies of them:\n\n"
        f"export {exports} HF_HUB_OFFLINE=1"
    )
    if failures:
        heading = f"{len(failures)} of {len(jobs)} are missing: {', '.join(failures)}."
        raise UserError("\n\n".join([heading, *failures.values()]))


def _encoder(name: str, config: Config) -> str:
    """Build it, which also shows that its file and its library work, and say where the file is."""
    file = build_encoder(name, config).weights_file
    return str(file.absolute()) if file else "needs no weights"


def _dists(given: Path | None) -> str:
    file = load_dists(given).vgg.weights_file
    return str(file and file.absolute())
