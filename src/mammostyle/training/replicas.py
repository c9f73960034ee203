"""Data parallelism in which no step waits for the host."""

from itertools import chain

from lightning.pytorch import Trainer
from lightning.pytorch.strategies import DDPStrategy
from torch import distributed


class Replicas(DDPStrategy):
    """DDP's processes without its wrapper, which leaves `Model.backward` to average gradients.

    In each backward pass, the wrapper would reduce the weights of every optimiser, and then wait
    to learn which of them were used.
    """

    def configure_ddp(self) -> None:
        assert self.model
        for tensor in chain(self.model.parameters(), self.model.buffers()):
            first = tensor.detach().contiguous()
            distributed.broadcast(first, src=0)
            tensor.detach().copy_(first)

    def setup(self, trainer: Trainer) -> None:
        super().setup(trainer)
        # Before each step, Lightning asks the first rank about SIGTERM and waits for the answer.
        # LastCheckpoint has taken that signal over.
        trainer.fit_loop.epoch_loop._broadcast_sigterm_tensor = lambda: None  # type: ignore[method-assign]
