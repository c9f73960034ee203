"""`mammostyle weights`"""

import shlex
from collections.abc import Callable
from functools import partial
from pathlib import Path

import huggingface_hub.constants
import torch
from torch_fidelity.feature_extractor_inceptionv3 import URL_INCEPTION_V3

from mammostyle.cli.config import Config, Request
from mammostyle.cli.overrides import check_choice
from mammostyle.cli.testing import EncoderKeys, ScoringKeys, build_encoder
from mammostyle.errors import UserError
from mammostyle.metrics import load_dists
from mammostyle.networks.encoders import ENCODERS, vgg
from mammostyle.networks.encoders.weights import from_hub, from_url
from mammostyle.settings import parse

# The file that each encoder reads by default. Building the encoder is what fetches it.
PUBLISHED: dict[str, Callable[[str], Path]] = {
    "inception": partial(from_url, url=URL_INCEPTION_V3),
    "resnet18": partial(from_hub, repository="timm/resnet18.a1_in1k"),
    "resnet50": partial(from_hub, repository="timm/resnet50.a1_in1k"),
    "dinov2_small": partial(from_hub, repository="facebook/dinov2-small"),
    "dinov2_large": partial(from_hub, repository="facebook/dinov2-large"),
    "clip": partial(
        from_hub, repository="openai/clip-vit-large-patch14-336", file="pytorch_model.bin"
    ),
}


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
    build_encoder(name, config)
    if given := parse(EncoderKeys, config["encoder"][name]).weights:
        return str(given.absolute())
    if name in PUBLISHED:
        return str(PUBLISHED[name](name))
    return "needs no weights" if name in ENCODERS else "loaded by its own factory"


def _dists(given: Path | None) -> str:
    load_dists(given)
    return str(given.absolute() if given else from_url(vgg.NAME, vgg.URL))
