"""PatchNCE: a patch of the output must resemble the input's patch at the same place the most."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize


def patch_nce(queries: Tensor, keys: Tensor, temperature: float) -> Tensor:
    """The mean of −log(exp(q·k⁺/τ) / Σₙ exp(q·kₙ/τ)), for unit vectors `[B, places, D]`.

    A query's positive is the key at its own place. Its negatives are the same image's other keys.
    As in the official code, no gradient reaches the keys.
    """
    batch, places, _ = queries.shape
    logits = queries @ keys.detach().mT / temperature
    positives = torch.arange(places, device=queries.device).repeat(batch)
    return cross_entropy(logits.flatten(0, 1), positives)


class PatchNCE(nn.Module):
    """The loss over several layers of an encoder, each with its own two-layer projection head."""

    def __init__(
        self, channels: Sequence[int], width: int, places: int, temperature: float
    ) -> None:
        super().__init__()
        self.heads = nn.ModuleList(
            nn.Sequential(nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, width))
            for inputs in channels
        )
        self.places = places
        self.temperature = temperature

    def forward(self, of_input: Sequence[Tensor], of_output: Sequence[Tensor]) -> Tensor:
        """The mean over layers, given each one's features `[B, C, H, W]` of input and output."""
        losses = []
        for head, *pair in zip(self.heads, of_input, of_output, strict=True):
            before, after = (features.flatten(2).mT for features in pair)
            chosen = torch.randperm(before.shape[1], device=before.device)[: self.places]
            keys, queries = (normalize(head(each[:, chosen]), dim=2) for each in (before, after))
            losses.append(patch_nce(queries, keys, self.temperature))
        return torch.stack(losses).mean()
