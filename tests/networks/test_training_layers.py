"""Layers that train by another route than torch's own, against torch's own."""

import pytest
import torch
from torch.nn.functional import conv2d, instance_norm
from torch.utils.flop_counter import FlopCounterMode

from mammostyle.models.cyclegan.networks import InstanceNorm
from mammostyle.models.syndiff.layers import Binomial
from mammostyle.networks.winograd import WinogradConv


def derivatives(function, features, *weights):
    """The result, its gradient, and the gradients of a penalty on that, as in R1."""
    result = function(features)
    (slope,) = torch.autograd.grad(result.sin().sum(), features, create_graph=True)
    return result, slope, *torch.autograd.grad(slope.square().sum(), [features, *weights])


def noise(*shape):
    torch.manual_seed(0)
    return torch.randn(shape).to(memory_format=torch.channels_last).requires_grad_()


@pytest.mark.parametrize("padding", [0, 1])
def test_winograd_is_a_convolution_within_rounding(padding):
    features = noise(2, 256, 30 - 2 * padding, 42 - 2 * padding)
    layer = WinogradConv(256, 3, padding)
    with FlopCounterMode(display=False) as counter:
        layer(features)
    assert torch.ops.aten.convolution not in counter.get_flop_counts()["Global"]

    found = derivatives(layer, features, *layer.parameters())
    expected = derivatives(
        lambda x: conv2d(x, *layer.parameters(), padding=padding), features, *layer.parameters()
    )
    for ours, theirs in zip(found, expected, strict=True):
        assert (ours - theirs).norm() < 2e-5 * theirs.norm()


@pytest.mark.parametrize(
    ("side", "context"),
    [(49, torch.enable_grad), (50, torch.no_grad), (50, lambda: torch.autocast("cpu"))],
    ids=["no whole tiles", "inference", "bf16"],
)
def test_winograd_stands_aside(side, context):
    features, layer = noise(1, 256, side, side), WinogradConv(256, 3)
    with context():
        assert torch.equal(layer(features), conv2d(features, *layer.parameters()))


def test_instance_norm_trains_on_each_image_alone():
    features = noise(3, 4, 5, 6).double()
    torch.testing.assert_close(
        derivatives(InstanceNorm(4), features),
        derivatives(lambda x: instance_norm(x.contiguous()), features),
    )


@pytest.mark.parametrize("sides", [(6, 7), (7, 6)])
def test_halving_has_a_strided_convolutions_derivatives(sides):
    features, layer = noise(2, 3, *sides), Binomial(3, "down")
    torch.testing.assert_close(
        derivatives(layer, features),
        derivatives(lambda x: conv2d(x, layer.kernel, None, 2, 1, groups=3), features),
    )
