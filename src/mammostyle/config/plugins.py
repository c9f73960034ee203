"""The configs of plug-ins, which have no files in `conf/`."""

from collections.abc import Iterable
from pathlib import Path

from mammostyle.datasets.reading import DomainSettings
from mammostyle.registry import DATASETS, MODELS
from mammostyle.settings import Config, parse, plain

_DEFAULT_STEPS = {"demo": 600, "small": 2000, "quick": 600}


def plugin_configs(choices: Iterable[tuple[str, str]], conf: Path) -> dict[str, Config]:
    """By path, the configs of the plug-ins among these pairs of a group and an option."""
    configs: dict[str, Config] = {}
    for group, name in choices:
        # Looking in a registry imports torch, which our own options need not wait for.
        if (conf / group / f"{name}.yaml").exists():
            continue
        if group == "model" and name in MODELS:
            configs |= _model_configs(name)
        elif group == "domain" and name in DATASETS:
            root = f"${{data_dir}}/{name}"
            configs[f"domain/{name}"] = plain(DomainSettings(layout=name)) | {"root": root}
    return configs


def _model_configs(name: str) -> dict[str, Config]:
    from mammostyle.models import model_type

    kind = model_type(name)
    configs = {f"model/{name}": {"name": name, **plain(parse(kind.settings_type, {}, "model"))}}
    for experiment, steps in _DEFAULT_STEPS.items():
        # Without a preset, a run that is meant to take minutes would take all the model's epochs.
        configs[f"preset/{experiment}_{name}"] = {"trainer": {"max_steps": steps}}
    presets = dict(kind.presets)
    if "small" in presets:
        presets.setdefault("quick", presets["small"])
    return configs | {f"preset/{key}_{name}": plain(each) for key, each in presets.items()}
