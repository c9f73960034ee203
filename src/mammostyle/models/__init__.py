"""A folder per method, and all that a method of your own needs. See docs/how-to/plugins.md."""

from collections.abc import Mapping
from inspect import isabstract
from pathlib import Path
from typing import Any

from mammostyle.errors import UserError
from mammostyle.models.averaging import frozen_copy, update_average
from mammostyle.models.base import Losses, Model, ModelSettings, TranslationModel, frozen
from mammostyle.models.cyclegan import CycleGAN, CycleGANSettings
from mammostyle.models.cyclegan.losses import discriminator_loss, least_squares
from mammostyle.models.cyclegan.module import linear_decay
from mammostyle.models.cyclegan.networks import PatchGAN, ResnetGenerator
from mammostyle.models.network_translator import GeneratorTranslator, NetworkTranslator
from mammostyle.models.noise import noise_at
from mammostyle.models.physical import Physical
from mammostyle.models.progan import ProGAN, ProGANSettings
from mammostyle.models.residual import Residual, ResidualSettings
from mammostyle.models.syndiff import SynDiff, SynDiffSettings
from mammostyle.registry import MODELS, register_model
from mammostyle.settings import parse
from mammostyle.translator import Direction

__all__ = [
    "CycleGAN",
    "CycleGANSettings",
    "Direction",
    "GeneratorTranslator",
    "Losses",
    "Model",
    "ModelSettings",
    "NetworkTranslator",
    "PatchGAN",
    "Physical",
    "ProGAN",
    "ProGANSettings",
    "Residual",
    "ResidualSettings",
    "ResnetGenerator",
    "SynDiff",
    "SynDiffSettings",
    "TranslationModel",
    "build_model",
    "discriminator_loss",
    "frozen",
    "frozen_copy",
    "least_squares",
    "linear_decay",
    "model_type",
    "noise_at",
    "translates",
    "update_average",
]

register_model("cyclegan", CycleGAN)
register_model("syndiff", SynDiff)
register_model("residual", Residual)
register_model("physical", Physical)
register_model("progan", ProGAN)


def model_type(name: str, checkpoint: Path | None = None) -> type[Model[Any]]:
    """The class that is registered as `name`. An error names the `checkpoint` that needs it."""
    try:
        kind: type[Model[Any]] = MODELS[name]
    except UserError as error:
        needs = f"checkpoint={checkpoint} was trained with model={name}. " if checkpoint else ""
        raise UserError(f"{needs}{error}") from None
    if not _inherits(kind, ProGAN) and not (
        _inherits(kind, TranslationModel)
        and _inherits(getattr(kind, "settings_type", None), ModelSettings)
        and not isabstract(kind)
    ):
        raise UserError(
            f"model={name} is {kind!r}. Make it a subclass of mammostyle.models.TranslationModel "
            "with `learn`, `translator`, and a `settings_type` that subclasses ModelSettings."
        )
    return kind


def translates(name: str, checkpoint: Path | None = None) -> bool:
    """Whether the method called `name` translates images, rather than drawing its own."""
    return issubclass(model_type(name, checkpoint), TranslationModel)


def build_model(config: Mapping[str, Any], checkpoint: Path | None = None) -> TranslationModel[Any]:
    """The translating model called `config["name"]`, whose settings are the other entries."""
    kind = model_type(config["name"], checkpoint)
    if not issubclass(kind, TranslationModel):
        subject = f"checkpoint={checkpoint} holds" if checkpoint else "This is"
        raise UserError(
            f"{subject} model={config['name']}, which draws images and translates none. "
            "`mammostyle sample` writes its images."
        )
    return kind(parse(kind.settings_type, config, "model"))


def _inherits(kind: object, base: type) -> bool:
    return isinstance(kind, type) and issubclass(kind, base)
