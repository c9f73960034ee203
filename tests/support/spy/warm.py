"""What the server imports before it forks: the spy, and a first composition's tables."""

import gc

import spy  # noqa: F401

from mammostyle.config.request import Request
from mammostyle.config.verbs import resolve
from mammostyle.report import figures

resolve(Request.parse("inspect", ["experiment=demo", "data.patches={train:2}", "seed=1"]))
figures.svg_uri = lambda _: "data:,"  # As the fixture `blank_plots` has it.
gc.freeze()
