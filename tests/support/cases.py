"""Settings, records and labelled patches for the downstream trial, with no file behind them."""

from pathlib import Path

import numpy as np
import yaml

from mammostyle.config.composition import CONF
from mammostyle.datasets.record import Record
from mammostyle.digest import derive_seed
from mammostyle.evaluation.downstream.cases import Cases
from mammostyle.evaluation.downstream.settings import DownstreamSettings
from mammostyle.patches.labelled import LabelledPatch
from mammostyle.patches.matching import Window
from mammostyle.settings import parse

DEFAULTS = yaml.safe_load((CONF / "downstream.yaml").read_text())["downstream"]


def keys(**changes):
    return parse(DownstreamSettings, DEFAULTS | changes, "downstream")


def record(name, **fields):
    return Record(Path(name), name, **{"fingerprint": f"pixels of {name}", "person": name} | fields)


def site(name, contrast, level=32_000, people=20, task="lesion"):
    """Noise, in which positive patches differ by `contrast`. The corners are air."""
    random, tissue = np.random.default_rng(derive_seed(name)), np.ones((8, 8), bool)
    tissue[::7, ::7] = False
    made = []
    for index in range(4 * people):
        pixels = random.normal(level + contrast * (index % 2 - 0.5), 2000, (8, 8)) * tissue
        owner, window = record(f"{name} {index // 4}"), Window(index, 0, 8)
        made.append(LabelledPatch(owner, window, index % 2 == 1, pixels.astype("u2"), tissue))
    return Cases.of(made, task)
