"""A whole training step as one CUDA graph, so that the GPU never waits for Python."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any, Protocol

import torch
from torch import Tensor

from mammostyle.models.base import Losses
from mammostyle.models.replayable import ReplayableModel

Step = Callable[[], Losses]


class Recorder(Protocol):
    """Turns a training step into something that can be repeated."""

    def rehearse(self, step: Step) -> Losses:
        """Take the step as usual."""

    def record(self, step: Step) -> Step:
        """Run the step's Python once. Each call of the result does the step's work."""


class GraphRecorder:
    """A Recorder of CUDA graphs."""

    def __init__(self, device: torch.device) -> None:
        self.stream = torch.cuda.Stream(device)
        # No graph's memory is read once another has run, so all can share it.
        self.memory = torch.cuda.graph_pool_handle()

    def rehearse(self, step: Step) -> Losses:
        # On the stream that will record, since autograd and cuBLAS keep state for each stream.
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            losses = step()
        torch.cuda.current_stream().wait_stream(self.stream)
        return losses

    def record(self, step: Step) -> Step:
        graph = torch.cuda.CUDAGraph()
        # The default mode would fail whenever the loader's thread pinned a batch meanwhile.
        with torch.cuda.graph(graph, self.memory, self.stream, capture_error_mode="thread_local"):
            losses = step()

        def replay() -> Losses:
            graph.replay()
            return losses

        return replay


class StepReplay:
    """Takes each kind of step once as usual, records it the second time, and then replays it.

    The first time compiles, tunes and makes the optimisers' state, none of which can be recorded.
    It is a real step with the same kernels and noise, so where a run resumes makes no difference.
    """

    def __init__(self, model: ReplayableModel[Any, Any], recorder: Recorder) -> None:
        self.model = model
        self.recorder = recorder
        self.inputs: dict[Hashable, Tensor] = {}
        self.rehearsed: set[Hashable] = set()
        self.recorded: dict[Hashable, Step] = {}

    def __call__(self, source: Tensor, target: Tensor, now: Any) -> Losses:
        branches = {name: value for name, value in vars(now).items() if isinstance(value, bool)}
        scalars = {
            name: self._held(name, source.new_full((), value))
            for name, value in vars(now).items()
            if name not in branches
        }
        arguments = (self._held(0, source), self._held(1, target), replace(now, **scalars))

        def step() -> Losses:
            return {name: loss.detach() for name, loss in self.model.advance(*arguments).items()}

        kind = (source.shape, target.shape, *branches.values())
        if kind not in self.rehearsed:
            if self.model.is_steady:
                self.rehearsed.add(kind)
            return self.recorder.rehearse(step)
        if kind in self.recorded:
            self._count_step()
        else:
            self.recorded[kind] = self._record(step)
        # The next replay overwrites these.
        return {name: loss.clone() for name, loss in self.recorded[kind]().items()}

    def _held(self, name: Hashable, value: Tensor) -> Tensor:
        """`value`, at the address from which recordings read it."""
        key = (name, value.shape)
        if key not in self.inputs:
            self.inputs[key] = torch.empty_like(value)
        return self.inputs[key].copy_(value)

    def _record(self, step: Step) -> Step:
        # Fused Adam can always be recorded, but asks to be told. Checkpoints stay without the flag.
        groups = [group for each in self.model.trainer.optimizers for group in each.param_groups]
        for group in groups:
            group["capturable"] = True
        recording = self.recorder.record(step)
        for group in groups:
            group["capturable"] = False
        return recording

    def _count_step(self) -> None:
        """Lightning counts the steps of its optimisers. With no gradients, one changes nothing."""
        optimisers = self.model.optimizers()
        (optimisers[-1] if isinstance(optimisers, list) else optimisers).step()
