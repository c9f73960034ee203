"""From a file, ours or an official one, to a Translator."""

import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

import torch

from mammostyle.checkpoints import release
from mammostyle.checkpoints.format import KEY, Provenance
from mammostyle.checkpoints.official import EXPECTED, official_translator
from mammostyle.checkpoints.release import ModelCard
from mammostyle.errors import UserError
from mammostyle.imaging.prepare import Preprocessing
from mammostyle.models import MODELS, SYNTHESISERS, build_model
from mammostyle.models.base import FAULTS, TranslationModel
from mammostyle.models.network_translator import NetworkTranslator
from mammostyle.translator import Direction


@dataclass(frozen=True)
class Checkpoint:
    translator: NetworkTranslator
    """On the CPU, in the direction that was asked for."""
    direction: Direction
    provenance: Provenance | None = None
    """None for an exported translator or an official file, which say nothing of their run."""
    card: ModelCard | None = None
    """None for an official file."""

    @property
    def directions(self) -> tuple[Direction, ...]:
        """All that the file has."""
        return MODELS[self.card.model["name"]].directions if self.card else ("forward",)

    @property
    def step(self) -> int | None:
        return self.card.step if self.card else None

    @property
    def preprocessing(self) -> Preprocessing | None:
        """How this direction's input was prepared in training, if the file says."""
        if self.card is None:
            return None
        return self.card.source if self.direction == "forward" else self.card.target

    @property
    def phantom(self) -> bool:
        """Whether the model is known to have learned from phantoms."""
        return self.card is not None and self.card.phantom


def read_checkpoint(path: Path, direction: Direction = "forward") -> Checkpoint:
    if direction not in get_args(Direction):
        raise UserError(f"direction={direction!r} is neither 'forward' nor 'backward'.")
    content = read_tensors(path)
    entries = content if isinstance(content, dict) else {}
    if KEY in entries:
        provenance = Provenance.from_entry(content, path)
        _check_translates(provenance, path)
        card = ModelCard.of(provenance, content["global_step"], content.get(FAULTS, {}))
        model = _empty_model(card)
        fill(model, content.get("state_dict", {}), path)
        translator = model.translator(direction)
    elif release.KEY in entries:
        provenance, card = None, ModelCard.from_entry(content, path)
        model = _empty_model(card)
        fill(model.translator(direction), content.get(direction, {}), path)
        # A second view: the first made its own tables on the meta device.
        translator = model.translator(direction)
    else:
        provenance, card, translator = None, None, official_translator(content, path)
        if direction != "forward":
            raise UserError(
                f"checkpoint={path} is an official file, which translates one way only. Give the "
                "other direction's file instead of direction=backward."
            )
    return Checkpoint(translator.requires_grad_(False).eval(), direction, provenance, card)


def _check_translates(provenance: Provenance, path: Path) -> None:
    if (name := provenance.config["model"]["name"]) in SYNTHESISERS:
        raise UserError(
            f"checkpoint={path} holds model={name}, which draws images and translates none. "
            "`mammostyle sample` writes its images."
        )


def fill(network: torch.nn.Module, weights: dict[str, torch.Tensor], path: Path) -> None:
    try:
        network.load_state_dict(weights, assign=True)
    except RuntimeError as error:
        raise UserError(
            f"checkpoint={path} does not hold the tensors that its settings describe: "
            f"{str(error).splitlines()[1].strip()[:200]}... Give the file as it was written; "
            "`mammostyle export what=translator` makes a small one."
        ) from None


def _empty_model(card: ModelCard) -> TranslationModel[Any]:
    # On the meta device, building costs no memory and draws no random numbers.
    with torch.device("meta"):
        return build_model(card.model)


def read_tensors(path: Path) -> Any:
    """Load a file of tensors and plain values; nothing else in it is ever run."""
    if not path.is_file():
        raise UserError(f"checkpoint={path} is not a file. Give a run's checkpoints/best.ckpt.")
    try:
        return torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, OSError, LookupError, ValueError):
        raise UserError(
            f"checkpoint={path} is damaged, is no PyTorch file, or holds pickled objects (as "
            f"SynDiff's content.pth does), which are never loaded. {EXPECTED}"
        ) from None
