import pytest
import torch

from mammostyle.models.syndiff.denoiser import Denoiser
from mammostyle.models.syndiff.diffusion import Diffusion, DiffusionTranslator, coefficients

OFFICIAL = {
    "beta": [0.478255, 0.849206, 0.956418, 0.987404],
    "next_alpha_bar": [0.521745, 0.0786760, 0.00342888, 4.31904e-5],
    "clean_weight": [1, 0.665779, 0.269191, 0.0578216],
    "noisy_weight": [0, 0.201576, 0.193001, 0.111852],
    "variance": [0, 0.440819, 0.884202, 0.984061],
}


@pytest.mark.parametrize("name", OFFICIAL)
def test_the_coefficients_are_the_official_ones(name):
    assert coefficients()[name].tolist() == pytest.approx(OFFICIAL[name], rel=5e-6)


@pytest.mark.parametrize("t", range(4))
def test_a_step_back_from_the_true_image_is_distributed_like_the_forward_process(t):
    torch.manual_seed(0)
    diffusion, clean, step = Diffusion(), torch.full((1, 1, 500, 500), 0.8), torch.tensor([t])
    cleaner, noisier = diffusion.noisy_pair(clean, step)
    drawn = diffusion.step_back(clean, noisier, step, torch.randn_like(clean))

    def moments(x):
        return [float(x.mean()), float(x.std()), float((x * noisier).mean())]

    assert moments(drawn) == pytest.approx(moments(cleaner), abs=0.01)


@pytest.fixture
def translator():
    torch.manual_seed(0)
    denoiser = Denoiser(8, (1, 2), 1, (1,), 8)
    for weight in denoiser.parameters():
        weight.data += 0.05 * torch.randn_like(weight)
    return DiffusionTranslator(denoiser)


def test_a_result_depends_on_its_seed_and_not_on_its_batch(translator):
    images = torch.rand(3, 1, 15, 16)
    state = torch.get_rng_state()
    together = translator(images, seeds=[7, 8, 9])
    torch.testing.assert_close(translator(images[1:2], seeds=[8]), together[1:2])
    assert (translator(images[1:2], seeds=[9]) - together[1:2]).abs().max() > 1e-3
    assert torch.equal(state, torch.get_rng_state())


def test_sampling_runs_from_the_noisiest_step_and_returns_the_last_estimate(translator):
    calls = []
    translator.denoiser.register_forward_hook(lambda _, given, clean: calls.append((given, clean)))
    images = torch.rand(1, 1, 16, 16)
    translated = translator(images)
    assert [int(step) for (_, _, step, _), _ in calls] == [3, 2, 1, 0]
    assert all(torch.equal(guide, 2 * images - 1) for (_, guide, _, _), _ in calls)
    assert len({float(latent[0, 0]) for (*_, latent), _ in calls}) == 4
    torch.testing.assert_close(translated, (calls[-1][1] + 1) / 2)
