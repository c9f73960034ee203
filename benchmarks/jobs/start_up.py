"""`mammostyle --help` and each verb's, in a new process."""

import subprocess
import sys
from collections.abc import Iterator
from functools import partial

import torch
from timing import Row, race, within

from mammostyle.cli.usage import VERBS


def run(device: torch.device) -> Iterator[Row]:
    overview, *verbs = race(ask, *(partial(ask, verb) for verb in VERBS), rounds=5)
    yield within("`mammostyle --help`", overview, 1.5)
    yield within("`mammostyle VERB --help`", max(verbs), 1.5, f"the slowest of {len(verbs)} verbs")


def ask(*verb: str) -> None:
    command = [sys.executable, "-m", "mammostyle", *verb, "--help"]
    answer = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    if not answer.startswith(" ".join(["usage: mammostyle", *verb])):
        raise AssertionError(f"{command} gave no help, but {answer!r}")
