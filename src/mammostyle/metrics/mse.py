"""Mean squared error."""

from torch import Tensor

from mammostyle.metrics.checked import Images, checked_pair
from mammostyle.metrics.paired import PairedMetric


def mse(source: Images, translated: Images) -> Tensor:
    """The float64 mean squared error [B] of images [B, 1, H, W] in [0, 1]."""
    x, y = checked_pair(source, translated)
    return (x.pixels - y.pixels).square().mean(dim=(1, 2, 3))


class MSE(PairedMetric):
    """The mean of `mse` over images."""

    higher_is_better = False

    def score(self, source: Tensor, translated: Tensor) -> Tensor:
        return mse(source, translated)
