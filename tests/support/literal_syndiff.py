"""SynDiff's step as its authors describe it, with no work saved: the yardstick for ours."""

import torch
from torch.nn.functional import softplus

# By t: β_{t+1}, ᾱ_t and ᾱ_{t+1}, from the definition.
_U = [0.001 + 0.999 * k / 4 for k in range(5)]
_A = torch.tensor([-0.1 * u - 9.95 * u * u for u in _U], dtype=torch.float64).exp()
_BETA = 1 - _A[1:] / _A[:-1]
_NEXT = torch.cumprod(1 - _BETA, 0)
_ALPHA = torch.cat([torch.ones(1), _NEXT[:-1]])


class LiteralSynDiff:
    """Trains the networks of `model`, with an optimiser for each of the eight."""

    def __init__(self, model):
        self.settings = s = model.settings
        sides = (model.source, model.target)
        self.G = [side.denoiser for side in sides]
        self.D = [side.discriminator for side in sides]
        self.P = [side.patchgan for side in sides]
        self.T = [side.generator for side in sides]  # T[i] produces domain i.
        self.optimisers = {
            network: torch.optim.Adam(network.parameters(), rate, s.betas)
            for networks, rate in ((self.G + self.T, s.lr), (self.D + self.P, s.discriminator_lr))
            for network in networks
        }
        self.names = {weight: name for name, weight in model.named_parameters()}
        self.gradients = {}

    def step(self, images, number):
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
        self.update(self.D, loss)

        loss = 0
        for i, j in ((0, 1), (1, 0)):
            loss += softplus(-self.P[i](x[i])).mean() + softplus(self.P[j](self.T[j](x[i]))).mean()
        self.update(self.P, loss)

        loss = 0
        for i, j in ((0, 1), (1, 0)):
            y = self.T[j](x[i])
            t, _, x_next, x_0, fake = self.denoise(i, x[i], y)
            loss += softplus(-self.D[i](fake, t, x_next)).mean() + softplus(-self.P[j](y)).mean()
            loss += s.cycle_weight * (self.T[i](y) - x[i]).abs().mean()
            loss += s.cycle_weight * (x_0 - x[i]).abs().mean()
        self.update(self.G + self.T, loss)

    def denoise(self, i, x, guide):
        t = torch.randint(4, (len(x),), device=x.device)
        beta, alpha, after = (each.to(x)[t].view(-1, 1, 1, 1) for each in (_BETA, _ALPHA, _NEXT))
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
            self.gradients |= {self.names[w]: w.grad.clone() for w in network.parameters()}
            self.optimisers[network].step()
