"""Methods whose step can be compiled, recorded once and replayed."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from torch import Tensor, nn

from mammostyle.models.base import Losses, SettingsT, TranslationModel

Scalar = float | Tensor
MomentT = TypeVar("MomentT")


class ReplayableModel(TranslationModel[SettingsT], Generic[SettingsT, MomentT]):
    """Keeps what depends on the step's number apart from the work of the step.

    A replay repeats the device's work and none of the Python. So `advance` must not read the step's
    number, read a tensor's value, draw on the host, or keep state except by changing tensors in
    place. A method that cannot promise this subclasses TranslationModel, and runs eagerly.
    """

    replay: Callable[[Tensor, Tensor, MomentT], Losses] | None = None
    """Stands in for `advance` while training on the fast path."""

    @abstractmethod
    def moment(self) -> MomentT:
        """A dataclass for this step: booleans that choose its branches, and Scalars."""

    @abstractmethod
    def advance(self, source: Tensor, target: Tensor, now: MomentT) -> Losses:
        """As `learn`, given the `moment` of this step."""

    @abstractmethod
    def compilable(self) -> Sequence[nn.Module]:
        """The networks to compile whole, each for the few shapes that `advance` gives it."""

    def compile_networks(self) -> None:
        """Apply `torch.compile` to the `compilable` networks."""
        for network in self.compilable():
            # In place, since wrapping a network would rename its weights in checkpoints.
            network.compile(dynamic=False)

    @property
    def is_steady(self) -> bool:
        """False while the state that `advance` keeps is still growing."""
        return True

    def learn(self, source: Tensor, target: Tensor) -> Losses:
        return (self.replay or self.advance)(source, target, self.moment())
