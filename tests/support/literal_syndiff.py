"""SynDiff's step as its authors describe it, with no work saved: the yardstick for ours."""

from copy import deepcopy

import torch
from literal_cyclegan import generator, patchgan
from torch import nn
from torch.nn.functional import softplus

# By t: β_{t+1}, ᾱ_t and ᾱ_{t+1}, from the definition.
_U = [0.001 + 0.999 * k / 4 for k in range(5)]
_A = torch.tensor([-0.1 * u - 9.95 * u * u for u in _U], dtype=torch.float64).exp()
_BETA = 1 - _A[1:] / _A[:-1]
_NEXT = torch.cumprod(1 - _BETA, 0)
_ALPHA = torch.cat([torch.ones(1), _NEXT[:-1]])


class LiteralSynDiff(nn.Module):
    """Starts from the weights of `model`, under the same names, with an optimiser per network."""

    def __init__(self, model):
        super().__init__()
        self.settings = s = model.settings
        self.source, self.target = sides = deepcopy((model.source, model.target))
        for side in sides:
            side.generator = generator(side.generator, s.guide_width, s.guide_blocks)
            side.patchgan = patchgan(side.patchgan, s.guide_discriminator_width)
            for layer in side.discriminator.modules():
                if isinstance(layer, nn.Conv2d):
                    layer.__class__ = nn.Conv2d  # Without Winograd's algorithm.
        self.G = [side.denoiser for side in sides]
        self.D = [side.discriminator for side in sides]
        self.P = [side.patchgan for side in sides]
        self.T = [side.generator for side in sides]  # T[i] produces domain i.
        self.adams = {
            network: torch.optim.Adam(network.parameters(), rate, s.betas)
            for networks, rate in ((self.G + self.T, s.lr), (self.D + self.P, s.discriminator_lr))
            for network in networks
        }
        self.optimisers = list(self.adams.values())
        self.register_buffer("schedule", torch.stack([_BETA, _ALPHA, _NEXT]), persistent=False)

    def step(self, images, number):
        """Returns the discriminators' loss and the generators'."""
        x = [2 * each - 1 for each in images]
        s = self.settings

        loss = 0
        for i, j in ((0, 1), (1, 0)):
            t, x_t, x_next, _, fake = self.denoise(i, x[i], self.T[j](x[i]))
            real = self.D[i](x_t.requires_grad_(), t, x_next)
            loss += softplus(-real).mean() + softplus(self.D[i](fake, t, x_next)).mean()
            if number % s.r1_interval == 0:
                (slope,) = torch.autograd.grad(real.sum(), x_t, create_graph=True)
                loss += s.r1_gamma / 2 * (slope.flatten(1).norm(dim=1) ** 2).mean()
        judging = self.update(self.D, loss)

        loss = 0
        for i, j in ((0, 1), (1, 0)):
            loss += softplus(-self.P[i](x[i])).mean() + softplus(self.P[j](self.T[j](x[i]))).mean()
        judging = judging + self.update(self.P, loss)

        for network in self.D + self.P:
            network.requires_grad_(False)
        loss = 0
        for i, j in ((0, 1), (1, 0)):
            y = self.T[j](x[i])
            t, _, x_next, x_0, fake = self.denoise(i, x[i], y)
            loss += softplus(-self.D[i](fake, t, x_next)).mean() + softplus(-self.P[j](y)).mean()
            loss += s.cycle_weight * (self.T[i](y) - x[i]).abs().mean()
            loss += s.cycle_weight * (x_0 - x[i]).abs().mean()
        making = self.update(self.G + self.T, loss)
        for network in self.D + self.P:
            network.requires_grad_(True)

        for side in (self.source, self.target):
            pairs = zip(side.average.parameters(), side.denoiser.parameters(), strict=True)
            for average, weight in pairs:
                average.lerp_(weight.detach(), 1 - s.ema_decay if number else 1)
        return judging, making

    def denoise(self, i, x, guide):
        t = torch.randint(4, (len(x),), device=x.device)
        beta, alpha, after = self.schedule[:, t, None, None, None].to(x)
        x_t = alpha.sqrt() * x + (1 - alpha).sqrt() * torch.randn_like(x)
        x_next = (1 - beta).sqrt() * x_t + beta.sqrt() * torch.randn_like(x)
        x_0 = self.G[i](x_next, guide, t, torch.randn(len(x), 100, dtype=x.dtype, device=x.device))
        mean = (beta * alpha.sqrt() * x_0 + (1 - alpha) * (1 - beta).sqrt() * x_next) / (1 - after)
        fake = mean + (beta * (1 - alpha) / (1 - after)).sqrt() * torch.randn_like(x)
        return t, x_t, x_next, x_0, fake

    def update(self, networks, loss):
        for network in networks:
            network.zero_grad()
        loss.backward()
        for network in networks:
            self.adams[network].step()
        return loss.detach()
