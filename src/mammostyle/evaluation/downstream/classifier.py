"""Any timm network, with one logit or its pooled features for each grey patch."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import timm
import torch
from torch import Tensor, nn

from mammostyle.digest import derive_seed
from mammostyle.errors import UserError
from mammostyle.evaluation.downstream.settings import DownstreamSettings
from mammostyle.networks.encoders.base import as_photographs
from mammostyle.networks.encoders.weights import from_hub, read_weights, state_checksum

_REMEDY = (
    "Set downstream.weights=FILE to a .safetensors or .pth file of that model's tensors, or "
    "downstream.pretrained=false to start from random ones."
)


class _Network(nn.Module):
    def __init__(self, name: str, size: int, classes: int = 1) -> None:
        super().__init__()
        self.model: Any = timm.create_model(name, num_classes=classes)
        self.size = size

    def forward(self, images: Tensor) -> Tensor:
        """`[B, 1, P, P]` in [0, 1] to `[B]`, or to `[B, D]` without classes."""
        colours = self.model.pretrained_cfg["mean"], self.model.pretrained_cfg["std"]
        logits: Tensor = self.model(as_photographs(images, self.size, colours))
        return logits.squeeze(1)


@dataclass(frozen=True, eq=False)
class Classifier:
    """A timm architecture, with its input size and starting weights."""

    name: str
    size: int
    """The side to which patches are resized."""
    backbone: Mapping[str, Tensor]
    """Every weight but the last layer's; empty for a random start."""

    @property
    def checksum(self) -> str | None:
        """A digest of the starting weights; None for a random start."""
        return state_checksum(self.backbone) if self.backbone else None

    def build(self, seed: int, *, headless: bool = False) -> nn.Module:
        """A new network, whose weights depend on `seed` alone."""
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(derive_seed(seed, "classifier"))
            network = _Network(self.name, self.size, 0 if headless else 1)
        network.model.load_state_dict(self.backbone, strict=False)
        return network

    @property
    def has_batch_norm(self) -> bool:
        """Whether the network keeps statistics that AdaBN can estimate again."""
        with torch.device("meta"):
            return any("running_var" in key for key in _Network(self.name, self.size).state_dict())


def load_classifier(settings: DownstreamSettings, patch_size: int) -> Classifier:
    """The classifier that `settings` name, with pretrained weights if they ask."""
    name = settings.classifier
    if not timm.is_model(name) or ("." in name and name not in timm.list_pretrained()):
        raise UserError(
            f"downstream.classifier={name} is not a model of timm. Give one of "
            "timm.list_models() or timm.list_pretrained(), such as resnet18."
        )
    with torch.device("meta"):
        shell = _Network(name, patch_size).model
    card = shell.pretrained_cfg
    size = settings.size or (card["input_size"][-1] if card.get("fixed_input_size") else patch_size)
    backbone = {}
    if settings.pretrained:
        backbone = _backbone(shell, name, settings.weights or _published(name, card))
    classifier = Classifier(name, size, backbone)
    try:
        with torch.no_grad():
            classifier.build(0).eval()(torch.zeros(2, 1, patch_size, patch_size))
    except (AssertionError, RuntimeError) as error:
        raise UserError(
            f"downstream.classifier={name} cannot take images of {size} px ({error}). "
            f"Set downstream.size={card['input_size'][-1]}."
        ) from None
    return classifier


def _published(name: str, card: Mapping[str, Any]) -> Path:
    if not (repository := card.get("hf_hub_id")):
        raise UserError(f"downstream.classifier={name} has no published weights. {_REMEDY}")
    try:
        return from_hub(name, repository)
    except UserError as error:
        raise UserError(
            f"The weights of downstream.classifier={name} are not on this machine, and "
            f"model.safetensors could not be fetched from huggingface.co/{repository}. {_REMEDY}"
        ) from error


def _backbone(model: Any, name: str, path: Path) -> dict[str, Tensor]:
    """Checked here, since timm lets any layer stay random once the number of classes differs."""
    try:
        given = read_weights(name, path)
    except UserError as error:
        raise UserError(
            f"{path} is missing or damaged, or holds more than finite tensors. {_REMEDY}"
        ) from error
    heads = model.pretrained_cfg["classifier"]
    prefixes = tuple(f"{head}." for head in ([heads] if isinstance(heads, str) else heads))

    def shapes(state: Mapping[str, Tensor]) -> set[tuple[str, torch.Size]]:
        optional = "num_batches_tracked"
        kept = (key for key in state if not (key.startswith(prefixes) or key.endswith(optional)))
        return {(key, state[key].shape) for key in kept}

    if misfits := shapes(given) ^ shapes(model.state_dict()):
        raise UserError(
            f"{path} does not fit downstream.classifier={name}, for one in {min(misfits)[0]}. "
            f"{_REMEDY}"
        )
    return {key: given[key] for key, _ in shapes(given)}
