"""SynDiff's four-step diffusion, and the translator that samples from it."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from mammostyle.models.network_translator import NetworkTranslator
from mammostyle.models.noise import noise_at
from mammostyle.models.syndiff.denoiser import LATENT_SIZE, Denoiser
from mammostyle.translator import Origins

STEPS = 4


def coefficients() -> dict[str, Tensor]:
    """The schedule, in float64. Entry t describes the step between x_t and x_{t+1}."""
    # The variance-preserving SDE with β from 0.1 to 20: A(u) = exp(−0.1u − 9.95u²).
    u = torch.linspace(0.001, 1, STEPS + 1, dtype=torch.float64, device="cpu")
    kept = torch.exp(-0.1 * u - 9.95 * u**2)
    before, after = kept[:-1] / kept[0], kept[1:] / kept[0]  # ᾱ_t and ᾱ_{t+1}
    beta = 1 - after / before
    return {
        "beta": beta,
        "alpha_bar": before,
        "next_alpha_bar": after,
        # q(x_t | x_{t+1}, x_0), Ho et al. (2020), eq. 7.
        "clean_weight": beta * before.sqrt() / (1 - after),
        "noisy_weight": (1 - before) * (1 - beta).sqrt() / (1 - after),
        "variance": beta * (1 - before) / (1 - after),
    }


class Diffusion(nn.Module):
    """Holds the coefficients on the device. `step` is a `[B]` tensor of t, from 0 to 3."""

    forward_table: Tensor
    posterior_table: Tensor

    def __init__(self) -> None:
        super().__init__()
        c = coefficients()
        variances = [c["alpha_bar"], 1 - c["alpha_bar"], 1 - c["beta"], c["beta"]]
        posterior = [c["clean_weight"], c["noisy_weight"], c["variance"].sqrt()]
        for name, rows in (
            ("forward_table", torch.stack(variances).sqrt()),
            ("posterior_table", torch.stack(posterior)),
        ):
            self.register_buffer(name, rows.float(), persistent=False)

    def noisy_pair(self, clean: Tensor, step: Tensor) -> tuple[Tensor, Tensor]:
        """x_t = √ᾱ_t x_0 + √(1 − ᾱ_t) ε, and x_{t+1} = √(1 − β) x_t + √β ε′."""
        signal, noise, next_signal, next_noise = self.forward_table[:, step, None, None, None]
        cleaner = signal * clean + noise * torch.randn_like(clean)
        return cleaner, next_signal * cleaner + next_noise * torch.randn_like(clean)

    def step_back(self, clean: Tensor, noisier: Tensor, step: Tensor, noise: Tensor) -> Tensor:
        """A draw of x_t given x_{t+1} and an estimate of x_0."""
        clean_weight, noisy_weight, deviation = self.posterior_table[:, step, None, None, None]
        cleaner: Tensor = clean_weight * clean + noisy_weight * noisier + deviation * noise
        return cleaner


class DiffusionTranslator(NetworkTranslator):
    """Denoises pure noise in four steps, guided by the image to translate."""

    is_random = True

    def __init__(self, denoiser: Denoiser) -> None:
        super().__init__()
        self.denoiser = denoiser
        self.diffusion = Diffusion()
        self.side_multiple = denoiser.side_multiple

    def translate(self, images: Tensor, seeds: Sequence[int], origins: Origins) -> Tensor:
        # A generator for each image, on the CPU: its noise depends on neither batch nor device.
        generators = [torch.Generator().manual_seed(int(seed)) for seed in seeds]
        height, width = images.shape[2:]

        def normal(*shape: int) -> Tensor:
            return torch.stack([torch.randn(shape, generator=g) for g in generators]).to(images)

        if origins is None:
            planes = (normal(1, height, width) for _ in range(STEPS + 1))
        else:
            fields = [
                noise_at(*each, (height, width), STEPS + 1, key=())
                for each in zip(seeds, origins, strict=True)
            ]
            planes = (plane[:, None].to(images) for plane in torch.stack(fields, dim=1))

        self.diffusion.to(images.device)
        noisy = next(planes)
        for t in reversed(range(STEPS)):
            step = torch.full((len(images),), t, device=images.device)
            clean = self.denoiser(noisy, images, step, normal(LATENT_SIZE))
            noisy = self.diffusion.step_back(clean, noisy, step, next(planes))
        return noisy
