"""CycleGAN's networks and step as its authors describe them: the yardstick for ours."""

import torch
from torch import nn

from mammostyle.models.cyclegan.image_pool import ImagePool


def normalised(convolution, activation):
    return [convolution, nn.InstanceNorm2d(convolution.out_channels), activation]


class Network(nn.Module):
    """Takes its weights from one of ours."""

    def __init__(self, layers, like):
        super().__init__()
        self.model = nn.Sequential(*layers)
        self.to(next(like.parameters())).load_state_dict(like.state_dict())

    def forward(self, x):
        return self.model(x)


class Block(nn.Module):
    def __init__(self, c):
        super().__init__()
        first = [nn.ReflectionPad2d(1), *normalised(nn.Conv2d(c, c, 3), nn.ReLU(True))]
        second = [nn.ReflectionPad2d(1), nn.Conv2d(c, c, 3), nn.InstanceNorm2d(c)]
        self.conv_block = nn.Sequential(*first, *second)

    def forward(self, x):
        return x + self.conv_block(x)


def generator(like, width, blocks):
    layers = [nn.ReflectionPad2d(3), *normalised(nn.Conv2d(1, width, 7), nn.ReLU(True))]
    for c in (width, 2 * width):
        layers += normalised(nn.Conv2d(c, 2 * c, 3, 2, 1), nn.ReLU(True))
    layers += [Block(4 * width) for _ in range(blocks)]
    for c in (2 * width, width):
        layers += normalised(nn.ConvTranspose2d(2 * c, c, 3, 2, 1, 1), nn.ReLU(True))
    return Network([*layers, nn.ReflectionPad2d(3), nn.Conv2d(width, 1, 7), nn.Tanh()], like)


def patchgan(like, width):
    layers = [nn.Conv2d(1, width, 4, 2, 1), nn.LeakyReLU(0.2, True)]
    for c, stride in ((width, 2), (2 * width, 2), (4 * width, 1)):
        layers += normalised(nn.Conv2d(c, 2 * c, 4, stride, 1), nn.LeakyReLU(0.2, True))
    return Network([*layers, nn.Conv2d(8 * width, 1, 4, 1, 1)], like)


class LiteralCycleGAN(nn.Module):
    """Starts from the weights of `model`, and has them under the same names."""

    def __init__(self, model):
        super().__init__()
        self.settings = s = model.settings
        self.to_target = generator(model.to_target, s.width, s.blocks)
        self.to_source = generator(model.to_source, s.width, s.blocks)
        self.target_discriminator = patchgan(model.target_discriminator, s.discriminator_width)
        self.source_discriminator = patchgan(model.source_discriminator, s.discriminator_width)
        self.target_pool, self.source_pool = ImagePool(s.pool_size), ImagePool(s.pool_size)
        G, F, D_B, D_A = self.children()
        self.optimisers = [
            torch.optim.Adam([*one.parameters(), *other.parameters()], s.lr, s.betas)
            for one, other in ((G, F), (D_B, D_A))
        ]

    def step(self, images, number):
        """Returns the discriminators' loss and the generators'."""
        a, b = (2 * each - 1 for each in images)
        G, F, D_B, D_A = self.children()
        s = self.settings
        fake_b, fake_a = G(a), F(b)

        D_A.requires_grad_(False)
        D_B.requires_grad_(False)
        making = ((D_B(fake_b) - 1) ** 2).mean() + ((D_A(fake_a) - 1) ** 2).mean()
        making += s.cycle_weight * ((F(fake_b) - a).abs().mean() + (G(fake_a) - b).abs().mean())
        identity = (G(b) - b).abs().mean() + (F(a) - a).abs().mean()
        making += s.cycle_weight * s.identity_ratio * identity
        descend(self.optimisers[0], making)

        D_A.requires_grad_(True)
        D_B.requires_grad_(True)
        judging = 0
        for D, real, fake in (
            (D_B, b, self.target_pool.exchange(fake_b.detach())),
            (D_A, a, self.source_pool.exchange(fake_a.detach())),
        ):
            judging += (((D(real) - 1) ** 2).mean() + (D(fake) ** 2).mean()) / 2
        descend(self.optimisers[1], judging)
        return judging.detach(), making.detach()


def descend(optimiser, loss):
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
