"""The minibatch standard deviation, with which a discriminator sees a lack of variety."""

from torch import Tensor


def minibatch_deviation(features: Tensor) -> Tensor:
    """One channel that holds the spread within each group of samples (Karras et al. 2018).

    Groups have 4 samples or, where the reference fails, the most that divide the batch.
    """
    batch, _, height, width = features.shape
    group = max(size for size in range(1, 5) if batch % size == 0)
    variance = features.unflatten(0, (group, -1)).var(dim=0, correction=0)
    deviation: Tensor = (variance + 1e-8).sqrt().mean(dim=(1, 2, 3), keepdim=True)
    return deviation.repeat(group, 1, height, width)
