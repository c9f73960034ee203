import pytest
import torch
from official import assert_official, named_input, named_weights, shapes_of

from mammostyle.models.cyclegan.networks import PatchGAN, ResnetGenerator


@pytest.mark.parametrize(
    ("name", "build", "channels", "parameters"),
    [
        ("generator_1ch", ResnetGenerator, 1, 11_365_633),
        ("generator_3ch", ResnetGenerator, 3, 11_378_179),
        ("discriminator_1ch", PatchGAN, 1, 2_762_689),
    ],
)
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_networks_equal_the_official_ones(name, build, channels, parameters, layout):
    network = build(channels).requires_grad_(False).to(memory_format=layout)
    assert sum(weight.numel() for weight in network.parameters()) == parameters
    network.load_state_dict(named_weights(shapes_of(network)))
    assert_official(network(named_input("x").repeat(1, channels, 1, 1)), f"cyclegan/{name}")


def test_weights_start_normal_and_biases_at_zero():
    torch.manual_seed(0)
    layer = ResnetGenerator(blocks=1).model[7].requires_grad_(False)
    assert float(layer.weight.std()) == pytest.approx(0.02, rel=0.01)
    assert not layer.bias.any()
