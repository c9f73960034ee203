"""Peak signal-to-noise ratio."""

from torch import Tensor

from mammostyle.metrics.checked import Images
from mammostyle.metrics.mse import mse
from mammostyle.metrics.paired import PairedMetric


def psnr(source: Images, translated: Images) -> Tensor:
    """The float64 PSNR [B] in dB of images [B, 1, H, W] in [0, 1]; infinite if identical."""
    return -10 * mse(source, translated).log10()


class PSNR(PairedMetric):
    """The mean of `psnr` over the images that changed, or infinity if none did.

    torchmetrics by default pools the error of all images before the logarithm, which gives less.
    """

    higher_is_better = True

    def score(self, source: Tensor, translated: Tensor) -> Tensor:
        return psnr(source, translated)

    def compute(self) -> Tensor:
        scores = self._scores()
        changed = scores.isfinite()
        return scores[changed].mean() if changed.any() else scores.mean()

    def identical(self) -> int:
        """How many images equal their source. All ranks must call this together."""
        return int(self.per_image().isinf().sum())
