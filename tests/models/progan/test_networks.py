import pytest
import torch
from torch.nn.functional import avg_pool2d, interpolate

from mammostyle.models.progan import ProGANSettings
from mammostyle.models.progan.networks import Convolution, Critic, Generator, PixelNorm, blend_reals

WIDTHS, BASE = (8, 6, 4), (5, 4)


def parameters(network):
    return sum(weight.numel() for weight in network.parameters())


def test_the_original_configuration_has_the_official_parameter_counts():
    widths = (512, 512, 512, 512, 256, 128, 64, 32, 16)
    with torch.device("meta"):
        assert parameters(Generator(widths, (4, 4), 512, labels=0)) == 23_074_009
        assert parameters(Critic(widths, (4, 4), labels=0)) == 23_082_161


def test_the_default_networks_meet_at_1280_by_1024():
    s = ProGANSettings()
    with torch.device("meta"):
        generator, critic = Generator(s.widths, s.base, 512, 3), Critic(s.widths, s.base, 3)
        images = generator(torch.empty(2, 512), torch.empty(2, 3), 8)
        scores, guesses = critic(images, 8)
    assert (images.shape, scores.shape, guesses.shape) == ((2, 1, 1280, 1024), (2,), (2, 3))


def test_weights_are_standard_normal_and_get_hes_scale_when_used():
    torch.manual_seed(0)
    layer = Convolution(64, 64, 3).requires_grad_(False)
    assert layer.weight.std() == pytest.approx(1, abs=0.02)
    assert layer(torch.randn(4, 64, 16, 16))[..., 1:-1, 1:-1].var() == pytest.approx(2, abs=0.1)


def test_pixel_normalisation_works_across_channels():
    features = torch.tensor([[1.0, 0.0], [7.0, 0.0]]).view(1, 2, 1, 2)
    assert PixelNorm()(features).flatten().tolist() == pytest.approx([0.2, 0, 1.4, 0])


def test_a_fading_generator_blends_the_two_sizes():
    generator = Generator(WIDTHS, BASE, 7, 3)
    inputs = torch.randn(2, 7), torch.randn(2, 3)
    old, new = interpolate(generator(*inputs, 1), scale_factor=2), generator(*inputs, 2)
    torch.testing.assert_close(generator(*inputs, 1.25), 0.75 * old + 0.25 * new)


def test_a_fading_critic_moves_from_the_smaller_one_to_the_larger():
    critic, images = Critic(WIDTHS, BASE, 3).double(), torch.randn(4, 1, 20, 16).double()
    torch.testing.assert_close(critic(images, 1 + 1e-10), critic(avg_pool2d(images, 2), 1))
    torch.testing.assert_close(critic(images, 2 - 1e-10), critic(images, 2))


def test_real_images_fade_in_too():
    images = torch.tensor([[[[0.0, 0.0], [0.0, 16.0]]]])
    assert blend_reals(images, 2.25).flatten().tolist() == [3, 3, 3, 7]
    assert blend_reals(images, 2).equal(images)


def test_the_critic_sees_the_rest_of_the_batch():
    critic, images = Critic(WIDTHS, BASE, 3), torch.randn(4, 1, 5, 4)
    varied, collapsed = critic(images, 0)[0], critic(images[[0, 0, 0, 0]], 0)[0]
    assert not torch.isclose(varied[0], collapsed[0], atol=1e-6, rtol=0)
