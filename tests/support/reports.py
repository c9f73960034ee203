"""Reading our pages, and results with a user's words in them."""

import base64
import io
import re
from copy import deepcopy
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

from mammostyle.evaluation.results import Cohort, Group
from mammostyle.evaluation.scorecard import Score, Scorecard
from mammostyle.imaging.write import write_png

MARKUP = "<script>alert(1)</script>\"'&{{ 7 * 7 }}"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.html, self.tags, self.parts = html, [], []
        self.feed(re.sub(r"<style>.*</style>", "", html, flags=re.DOTALL))
        self.text = " ".join(" ".join(self.parts).split())

    @classmethod
    def of(cls, path):
        return cls(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.parts.append(data)

    def picture(self, caption):
        found = next(each for tag, each in self.tags if tag == "img" and each["alt"] == caption)
        return found, Image.open(io.BytesIO(base64.b64decode(found["src"].split(",")[1])))


def with_analysis(results, **changes):
    return replace(results, analysis=replace(results.analysis, **changes))


def named(results, name):
    """Another tool's results, with `name` wherever a user's words can stand."""
    settings = deepcopy(results.scorecard.settings)
    del settings["step"], settings["direction"]
    settings |= {"model": {"name": f"{name} tool"}, "experiment": name, "a_later_key": name}
    for role in ("source", "target"):
        settings[role] |= {"layout": "folder", "name": f"{name} {role}", "where": {name: [name]}}
    traits = ("density", "view", "scanner", "label")
    results = with_analysis(
        results,
        examples=[replace(each, file=f"{name}.dcm") for each in results.analysis.examples],
        groups=[Group(trait, name, 3, 1, {"ssim": Score(0.5)}) for trait in traits[:3]],
        cohorts=[Cohort("source", "test", 2, 4, {t: {name: 3, "CC": 1} for t in traits})],
    )
    return replace(results, scorecard=Scorecard(settings, results.scorecard.arms))


def two_sites(root, name):
    """Six grainy breasts in the folder `name`, and six smooth ones in another."""
    random, (y, x) = np.random.default_rng(0), np.mgrid[:256, :192]
    for index in range(12):
        tissue = 0.5 + 0.4 * gaussian_filter(random.normal(size=y.shape), 3)
        tissue += random.normal(0, 0.03 if index % 2 else 0.003, y.shape)
        folder = root / (name if index % 2 else "other")
        write_png(folder / f"{index}.png", tissue * (np.hypot(y - 128, x) < 120))
    return root
