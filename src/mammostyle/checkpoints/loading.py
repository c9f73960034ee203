"""From a file, ours or an official one, to a Translator."""

import os
import pickle
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

import torch
import yaml

from mammostyle.checkpoints import release
from mammostyle.checkpoints.format import KEY, Provenance
from mammostyle.checkpoints.official import EXPECTED, official_translator
from mammostyle.checkpoints.profile import FILE, StoredProfile, is_profile
from mammostyle.checkpoints.release import ModelCard
from mammostyle.datasets.splits import HashedSplit
from mammostyle.errors import UserError, stop_if_passing
from mammostyle.imaging.prepare import Preprocessing
from mammostyle.models import build_model, model_type
from mammostyle.models.base import FAULTS, TranslationModel
from mammostyle.models.network_translator import NetworkTranslator
from mammostyle.models.physical import PhysicalTranslator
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
    profile: StoredProfile | None = None
    """If the file is a site's profile. `translator` is then no change yet, for want of a source."""

    @property
    def sides(self) -> tuple[str, str]:
        """The run's domain that is translated, and the one whose style it gets."""
        return ("source", "target") if self.direction == "forward" else ("target", "source")

    @property
    def known(self) -> HashedSplit | None:
        """Whom the run trained, validated and tested on, if the file says."""
        return self.provenance.split if self.provenance else None

    @property
    def step(self) -> int | None:
        """The training step at which it was saved; None for an official file."""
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


def checkpoint_file(path: str | os.PathLike[str]) -> Path:
    """`path`, or if that is the folder of a run or an export, the checkpoint that it selected."""
    folder, name = Path(path).expanduser(), "best"
    if not folder.is_dir():
        return folder
    with suppress(FileNotFoundError, yaml.YAMLError, LookupError, TypeError):
        name = yaml.safe_load((folder / "config.yaml").read_bytes())["selection"]["checkpoint"]
    for file in (f"checkpoints/{name}.ckpt", f"{name}.ckpt", "translator.pt", FILE):
        if (folder / file).is_file():
            return folder / file
    raise UserError(
        f"checkpoint={folder} holds no checkpoints/{name}.ckpt. Give the output_dir of a run that "
        "has validated at least once, or a checkpoint's file."
    )


def describe_checkpoint(path: Path) -> tuple[Provenance | None, ModelCard | None]:
    """What a file says of its run and of its model, without reading its weights."""
    if is_profile(path):
        return None, StoredProfile.read(path).card
    return _described(read_tensors(path, "meta"), path)


def _described(content: object, path: Path) -> tuple[Provenance | None, ModelCard | None]:
    entries = content if isinstance(content, dict) else {}
    if KEY in entries:
        run = Provenance.from_entry(entries, path)
        return run, ModelCard.of(run, entries["global_step"], entries.get(FAULTS, {}))
    return None, ModelCard.from_entry(entries, path) if release.KEY in entries else None


def read_checkpoint(path: Path, direction: Direction = "forward") -> Checkpoint:
    """Open a checkpoint of ours, an exported translator, a profile or an official generator."""
    if direction not in get_args(Direction):
        raise UserError(f"direction={direction!r} is neither 'forward' nor 'backward'.")
    if is_profile(path):
        if direction != "forward":
            raise UserError(
                f"checkpoint={path} is a profile, which names the style to translate into. For "
                "the other way, give the other site's profile instead of direction=backward."
            )
        stored = StoredProfile.read(path)
        return Checkpoint(PhysicalTranslator(), direction, card=stored.card, profile=stored)
    content = read_tensors(path)
    provenance, card = _described(content, path)
    if card is None:
        translator = official_translator(content, path)
        if direction != "forward":
            raise UserError(
                f"checkpoint={path} is an official file, which translates one way only. Give the "
                "other direction's file instead of direction=backward."
            )
        return Checkpoint(translator.requires_grad_(False).eval(), direction)
    model = _empty_model(card.model, direction, path)
    if provenance:
        fill(model, content.get("state_dict", {}), path)
    translator = model.translator(direction)
    if not provenance:
        fill(translator, content.get(direction, {}), path)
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


def read_tensors(path: Path, device: str = "cpu") -> Any:
    """Load a file of tensors and plain values; nothing else in it is ever run."""
    if not path.is_file():
        raise UserError(f"checkpoint={path} does not exist. Give a run's folder, or its file.")
    try:
        return torch.load(path, map_location=device, weights_only=True)
    except (
        pickle.UnpicklingError,
        RuntimeError,
        EOFError,
        OSError,
        LookupError,
        ValueError,
    ) as error:
        stop_if_passing(error, path)
        raise UserError(
            f"checkpoint={path} is damaged, is no PyTorch file, or holds pickled objects (as "
            f"SynDiff's content.pth does), which are never loaded. {EXPECTED}"
        ) from None
