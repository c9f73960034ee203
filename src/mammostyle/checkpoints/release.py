"""A translator alone, fit for publishing: it says nothing of the patients or files of its run."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import nn

from mammostyle.atomic import atomic_path
from mammostyle.checkpoints.format import Provenance, check_format
from mammostyle.checkpoints.migration import upgraded
from mammostyle.imaging.intensity import IntensityRange
from mammostyle.imaging.prepare import Preprocessing
from mammostyle.settings import parse
from mammostyle.translator import Direction

FORMAT = 2
KEY = "mammostyle_translator"


@dataclass(frozen=True)
class ModelCard:
    """All that is needed to rebuild a model's translators and to feed them."""

    model: dict[str, Any]
    source: Preprocessing
    target: Preprocessing
    phantom: bool
    step: int
    layouts: tuple[str, str] = ("folder", "folder")
    """Of the source and the target."""
    output_ranges: dict[Direction, IntensityRange] = field(default_factory=dict)
    """The grey levels of the domain into which each direction translates. Format 1 has none."""
    faults: dict[Direction, list[str]] = field(default_factory=dict)
    """Any shift or inversion that validation found. Format 1 records none."""

    @classmethod
    def of(
        cls, provenance: Provenance, step: int, faults: dict[Direction, list[str]]
    ) -> "ModelCard":
        """The card of a run, without its patients and paths."""
        run, data = provenance.config, provenance.config["data"]
        if provenance.format == 1:  # Its run enlarged small images, but nobody had asked for that.
            data = data | {"enlarge": False}
        ranges = provenance.intensity_ranges
        source, target = (
            parse(Preprocessing, {**data, "mask": run[side]["mask"] or data["mask"]}, "data")
            for side in ("source", "target")
        )
        return cls(
            run["model"],
            source,
            target,
            provenance.phantom,
            step,
            (run["source"]["layout"], run["target"]["layout"]),
            {"forward": ranges["target"], "backward": ranges["source"]} if ranges else {},
            faults,
        )

    @classmethod
    def from_entry(cls, content: Mapping[str, Any], path: Path) -> "ModelCard":
        """Read it from a loaded release file. `path` is for errors."""
        check_format(content[KEY]["format"], FORMAT, path)
        return parse(cls, upgraded(content[KEY]), str(path))


def write_release(path: Path, card: ModelCard, translators: Mapping[Direction, nn.Module]) -> None:
    """Save the card and each direction's weights as one file."""
    # Cloned, since torch would save the whole storage of which a tensor is a view.
    weights: dict[str, Any] = {
        direction: {name: tensor.clone() for name, tensor in translator.state_dict().items()}
        for direction, translator in translators.items()
    }
    with atomic_path(path) as draft:
        torch.save({KEY: {"format": FORMAT, **asdict(card)}, **weights}, draft)
