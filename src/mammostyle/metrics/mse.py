"""Mean squared error."""

from torch import Tensor

from mammostyle.metrics.paired import PairedMetric, checked_pair


def mse(source: Tensor, translated: Tensor) -> Tensor:
    """The float64 mean squared error [B] of images [B, 1, H, W] in [0, 1]."""
    source, translated = checked_pair(source, translated)
    return (source - translated).square().mean(dim=(1, 2, 3))


class MSE(PairedMetric):
    """The mean of `mse` over images."""

    higher_is_better = False

    def score(self, source: Tensor, translated: Tensor) -> Tensor:
        return mse(source, translated)
