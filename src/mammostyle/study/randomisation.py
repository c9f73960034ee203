"""Which images a reader sees, and on which side."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Side = Literal["left", "right"]
SIDES: tuple[Side, ...] = ("left", "right")
KINDS = ("real", "synthetic")


@dataclass(frozen=True)
class Stimulus:
    """An image of the study. `person` numbers the patient whom it shows."""

    number: int
    kind: str
    file: str
    person: int


@dataclass(frozen=True)
class Pair:
    """One round: the numbers of its two stimuli, and where the real one stands."""

    real: int
    synthetic: int
    real_side: Side


def draw_pairs(stimuli: Sequence[Stimulus], rounds: int, chance: random.Random) -> list[Pair]:
    """A reader's rounds. Patients are drawn without replacement, then one image of each.

    Every side is a toss of its own. Were they balanced, early rounds would hint at later ones.
    """

    def draw(kind: str) -> list[int]:
        images = defaultdict(list)
        for stimulus in stimuli:
            if stimulus.kind == kind:
                images[stimulus.person].append(stimulus.number)
        return [chance.choice(theirs) for theirs in chance.sample(list(images.values()), rounds)]

    pairs = zip(draw("real"), draw("synthetic"), strict=True)
    return [Pair(real, synthetic, chance.choice(SIDES)) for real, synthetic in pairs]
