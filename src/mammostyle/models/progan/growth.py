"""A progressive GAN's timetable: the size, batch and real images of every step."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Moment:
    """One step, which is `critic_updates` batches for the critic and one for the generator."""

    stage: int
    depth: float
    """`stage`, less what is left of its fade."""
    batch_size: int
    """On each device."""
    critic_updates: int
    images_seen: int
    """Real images shown before this step, on all devices."""
    begins_phase: bool


@dataclass(frozen=True)
class Growth:
    """Stage 0 is held; each later one fades in and is held. The last is held without end."""

    doublings: int
    phase_images: int
    final_images: int
    batch_size: int
    """At full size. It doubles for each halving, up to `max_batch_size`."""
    max_batch_size: int
    max_critic_updates: int
    ranks: int = 1

    @property
    def growing_steps(self) -> int:
        """The steps until the last fade is over."""
        return sum(self.steps_at(stage, self.phase_images) for stage, _ in self._phases())

    @property
    def steps(self) -> int:
        """The steps of a whole run."""
        return self.growing_steps + self.steps_at(self.doublings, self.final_images)

    def at(self, step: int) -> Moment:
        """The state of the timetable at `step`, from 0."""
        seen = 0
        for stage, fading in self._phases():
            length = self.steps_at(stage, self.phase_images)
            if step < length:
                unfaded = 1 - (step + 1) / length if fading else 0.0
                return self._moment(stage, unfaded, seen, step)
            step -= length
            seen += length * self._images(stage)
        return self._moment(self.doublings, 0.0, seen, step)

    def _phases(self) -> list[tuple[int, bool]]:
        """Each stage with whether it is fading in, up to the last fade."""
        return [each for n in range(self.doublings) for each in ((n, False), (n + 1, True))]

    def _moment(self, stage: int, unfaded: float, seen: int, step: int) -> Moment:
        seen += step * self._images(stage)
        batch_size, updates = self._batch_size(stage), self._updates(stage)
        return Moment(stage, stage - unfaded, batch_size, updates, seen, step == 0)

    def _batch_size(self, stage: int) -> int:
        doubled = self.batch_size << (self.doublings - stage)
        return max(self.batch_size, min(doubled, self.max_batch_size))

    def _updates(self, stage: int) -> int:
        return 1 + (self.max_critic_updates - 1) * stage // self.doublings

    def _images(self, stage: int) -> int:
        return self._batch_size(stage) * self._updates(stage) * self.ranks

    def steps_at(self, stage: int, images: int) -> int:
        """How many steps at `stage` show this many real images."""
        return math.ceil(images / self._images(stage))
