"""Saving a model that was trained under the user's own Trainer, so that every command takes it."""

from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from mammostyle.checkpoints.release import ModelCard, write_release
from mammostyle.errors import UserError
from mammostyle.models import TranslationModel
from mammostyle.patches.datamodule import PatchDataModule
from mammostyle.registry import MODELS


def export_translator(
    model: TranslationModel[Any], data: PatchDataModule, path: str | Path
) -> None:
    """Write the model's translators, with the preprocessing and grey levels of `data`."""
    name = next((name for name in MODELS if MODELS[name] is type(model)), None)
    if name is None:
        raise UserError(f"Give {type(model).__name__} a name with `register_model` first.")
    if data.preprocessing is None:
        raise UserError("Make the data with `from_folders`, or give it its `preprocessing`.")
    settings = TypeAdapter(model.settings_type).dump_python(model.settings, mode="json")
    source, target = data.stream.source, data.stream.target
    card = ModelCard(
        {"name": name, **settings},
        data.preprocessing,
        data.preprocessing,
        phantom=any(record.phantom for record in (*source.records, *target.records)),
        step=model.steps_taken,
        output_ranges={"forward": target.intensity_range, "backward": source.intensity_range},
        faults=model.faults,
    )
    translators = {direction: model.translator(direction) for direction in model.directions}
    write_release(Path(path).expanduser(), card, translators)
