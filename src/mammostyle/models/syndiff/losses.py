"""SynDiff's adversarial losses."""

from torch import Tensor
from torch.nn.functional import softplus


def as_real(logits: Tensor) -> Tensor:
    """−log σ(logits), the non-saturating loss for calling something real."""
    return softplus(-logits).mean()


def as_fake(logits: Tensor) -> Tensor:
    """−log(1 − σ(logits)), the loss for calling something fake."""
    return softplus(logits).mean()
