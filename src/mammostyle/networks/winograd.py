"""3 × 3 convolution with a quarter of the multiplications: Winograd's F(4 × 4, 3 × 3).

A CPU's own convolution already runs near its peak, so only less arithmetic trains faster there.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

# Y = A[(G g Gᵀ) ⊙ (B d Bᵀ)]Aᵀ gives 4 × 4 pixels from a filter g and a 6 × 6 tile d. These
# matrices multiply polynomials by their values at 0, ±1, ±2 and ∞.
_A = [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]]
_B = [
    [4, 0, -5, 0, 1, 0],
    [0, -4, -4, 1, 1, 0],
    [0, 4, -4, -1, 1, 0],
    [0, -2, -1, 2, 1, 0],
    [0, 2, -1, -2, 1, 0],
    [0, 4, 0, -5, 0, 1],
]
_24_G = [[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]

# Below these, the transforms cost what the products save.
_LEAST_CHANNELS = 256
_LEAST_PIXELS = 2048


def winograd(features: Tensor, weight: Tensor) -> Tensor:
    """`conv2d(features, weight)`, where the result's sides are multiples of 4."""
    batch, inputs, height, width = features.shape
    outputs, rows, columns = len(weight), height // 4, width // 4
    # M X Mᵀ is (M ⊗ M) applied to X as a vector, so each transform is one product.
    a, b, g = (torch.kron(m, m) for m in map(weight.new_tensor, (_A, _B, _24_G)))

    # Gathered by index, since the gradient of `unfold` is slow.
    places = torch.arange(batch * height * width).view(batch, height, width)
    places = places.unfold(1, 6, 4).unfold(2, 6, 4).permute(3, 4, 0, 1, 2).flatten()
    tiles = features.permute(0, 2, 3, 1).reshape(-1, inputs).index_select(0, places)
    tiles = (b @ tiles.view(36, -1)).view(36, -1, inputs)
    filters = (g / 24**2 @ weight.permute(2, 3, 0, 1).reshape(9, -1)).view(36, outputs, inputs)
    blocks = (a @ (tiles @ filters.mT).view(36, -1)).view(4, 4, batch, rows, columns, outputs)
    pixels = blocks.permute(2, 3, 0, 4, 1, 5).reshape(batch, 4 * rows, 4 * columns, outputs)
    return pixels.permute(0, 3, 1, 2)


class WinogradConv(nn.Conv2d):
    """A plain 3 × 3 convolution, except while a large one trains in float32 on a CPU."""

    def __init__(self, inputs: int, outputs: int, padding: int = 0) -> None:
        super().__init__(inputs, outputs, 3, padding=padding)
        self.margin = padding

    def forward(self, features: Tensor) -> Tensor:
        if not self._gains(features):
            return super().forward(features)
        assert self.bias is not None
        padded = pad(features, [self.margin] * 4) if self.margin else features
        return winograd(padded, self.weight) + self.bias[:, None, None]

    def _gains(self, features: Tensor) -> bool:
        # In bf16 the transforms would magnify the rounding, and inference needs the memory.
        if not features.is_cpu or torch.is_autocast_enabled("cpu") or not torch.is_grad_enabled():
            return False
        height, width = (side + 2 * self.margin - 2 for side in features.shape[2:])
        pixels = len(features) * height * width
        is_large = self.in_channels >= _LEAST_CHANNELS and pixels >= _LEAST_PIXELS
        return is_large and height % 4 == width % 4 == 0
