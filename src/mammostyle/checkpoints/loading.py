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
from mammostyle.models import build_model, model_type
from mammostyle.models.base import FAULTS, TranslationModel
from mammostyle.models.network_translator import NetworkTranslator
from mammostyle.translator import Direction


@dataclass(frozen=True)
class Checkpoint:
    """A translator, with what its file says about it."""

    translator: NetworkTranslator
    """On the CPU, in the direction that was asked for."""
    direction: Direction
    provenance: Provenance | None = None
    """None for an exported translator or an official file, which say nothing of their run."""
    card: ModelCard | None = None
    """None for an official file."""
    directions: tuple[Direction, ...] = ("forward",)
    """All that the file has."""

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
    """Open a checkpoint of ours, an exported translator or an official generator."""
    if direction not in get_args(Direction):
        raise UserError(f"direction={direction!r} is neither 'forward' nor 'backward'.")
    content = read_tensors(path)
    entries = content if isinstance(content, dict) else {}
    if KEY in entries:
        provenance = Provenance.from_entry(content, path)
        model = _empty_model(provenance.config["model"], direction, path)
        card = ModelCard.of(provenance, content["global_step"], content.get(FAULTS, {}))
        fill(model, content.get("state_dict", {}), path)
        translator = model.translator(direction)
    elif release.KEY in entries:
        provenance, card = None, ModelCard.from_entry(content, path)
        model = _empty_model(card.model, direction, path)
        translator = model.translator(direction)
        fill(translator, content.get(direction, {}), path)
    else:
        translator = official_translator(content, path)
        if direction != "forward":
            raise UserError(
                f"checkpoint={path} is an official file, which translates one way only. Give the "
                "other direction's file instead of direction=backward."
            )
        return Checkpoint(translator.requires_grad_(False).eval(), direction)
    translator.requires_grad_(False).eval()
    return Checkpoint(translator, direction, provenance, card, model.directions)


def fill(network: torch.nn.Module, weights: dict[str, torch.Tensor], path: Path) -> None:
    """Make `weights`, which are from the file `path`, the network's own."""
    try:
        network.load_state_dict(weights, assign=True)
    except RuntimeError as error:
        raise UserError(
            f"checkpoint={path} does not hold the tensors that its settings describe: "
            f"{str(error).splitlines()[1].strip()[:200]}... Give the file as it was written; "
            "`mammostyle export what=translator` makes a small one."
        ) from None


def _empty_model(config: dict[str, Any], direction: Direction, path: Path) -> TranslationModel[Any]:
    # The meta device saves time and memory, but would lose whatever a plug-in does not store.
    is_ours = model_type(config["name"], path).__module__.startswith("mammostyle.")
    with torch.random.fork_rng(devices=[]), torch.device("meta" if is_ours else "cpu"):
        model = build_model(config, path)
    if direction not in model.directions:
        raise UserError(
            f"model={config['name']} translates one way only. For direction={direction}, train it "
            "again with source and target exchanged."
        )
    return model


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
