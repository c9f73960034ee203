"""A LightningModule per method, registered under the name that configs and checkpoints use."""

from collections.abc import Mapping
from typing import Any

from mammostyle.errors import UserError
from mammostyle.models.base import TranslationModel
from mammostyle.models.cyclegan import CycleGAN
from mammostyle.models.residual import Residual
from mammostyle.models.syndiff import SynDiff
from mammostyle.settings import parse

MODELS: dict[str, type[TranslationModel[Any]]] = {
    "cyclegan": CycleGAN,
    "syndiff": SynDiff,
    "residual": Residual,
}

SYNTHESISERS = ("progan",)
"""The methods that draw images of their own, and have no translator."""


def build_model(config: Mapping[str, Any]) -> TranslationModel[Any]:
    """The model called `config["name"]`, whose settings are the other entries."""
    name = config["name"]
    if name not in MODELS:
        raise UserError(f"model.name={name!r} is not one of: {', '.join(MODELS)}.")
    return MODELS[name](parse(MODELS[name].settings_type, config, "model"))
