"""Generator files written by the official CycleGAN and SynDiff code."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

import torch
from torch import Tensor, nn

from mammostyle.errors import UserError
from mammostyle.models.cyclegan.networks import ResnetGenerator
from mammostyle.models.network_translator import GeneratorTranslator, NetworkTranslator
from mammostyle.models.syndiff.blocks import Attention, Pyramid, ResidualBlock
from mammostyle.models.syndiff.denoiser import Denoiser
from mammostyle.models.syndiff.diffusion import DiffusionTranslator

ModuleT = TypeVar("ModuleT", bound=nn.Module)

EXPECTED = (
    "Expected a mammostyle checkpoint, an official CycleGAN generator (*_net_G_A.pth or "
    "*_net_G_B.pth), or an official SynDiff generator (gen_diffusive_*.pth or "
    "gen_non_diffusive_*.pth)."
)
# Old releases of torch saved these for instance normalisation, which never used them.
_UNUSED = ("running_mean", "running_var", "num_batches_tracked")
_LAYER_NAMES = {
    "first_norm": "GroupNorm_0",
    "first": "Conv_0",
    "time": "Dense_0",
    "second_norm": "GroupNorm_1",
    "second": "Conv_1",
    "shortcut": "Conv_2",
    "norm": "GroupNorm_0",
    "query": "NIN_0",
    "key": "NIN_1",
    "value": "NIN_2",
    "output": "NIN_3",
    "convolution": "Conv2d_0",
}


def official_translator(content: object, path: Path) -> NetworkTranslator:
    """The translator in a loaded file, whose kind and width are told by its tensors."""
    entries = content.items() if isinstance(content, Mapping) else ()
    weights = {
        re.sub(r"^(module\.)+", "", str(name)): tensor
        for name, tensor in entries
        if isinstance(tensor, Tensor) and not str(name).endswith(_UNUSED)
    }
    with torch.device("meta"):
        if (stem := weights.get("model.1.weight")) is not None and stem.ndim == 4:
            width, channels = stem.shape[:2]
            blocks = sum(name.endswith("conv_block.1.weight") for name in weights)
            generator = ResnetGenerator(3 if channels == 3 else 1, width, blocks)
            names = {name: name for name in generator.state_dict()}
            filled = _filled(generator, names, weights, path)
            return GeneratorTranslator(filled, channels=generator.channels)
        if (stem := weights.get("all_modules.2.weight")) is not None and stem.ndim == 4:
            denoiser = Denoiser(len(stem) if len(stem) % 4 == 0 else 64)
            return DiffusionTranslator(_filled(denoiser, denoiser_names(denoiser), weights, path))
    is_discriminator = weights.keys() & {"model.0.weight", "start_conv.weight"}
    found = "a discriminator" if is_discriminator else "no generator that mammostyle knows"
    raise UserError(f"checkpoint={path} holds {found}. {EXPECTED}")


def denoiser_names(denoiser: Denoiser) -> dict[str, str]:
    """The official name of each of our tensors. It numbers its modules in the order they run."""
    names = {
        f"mapping.{index}.{kind}": f"z_transform.{index + 1}.{kind}"
        for index in range(0, len(denoiser.mapping), 2)
        for kind in ("weight", "bias")
    }
    blocks = [
        path
        for path, module in denoiser.named_modules()
        if isinstance(module, ResidualBlock | Attention | Pyramid)
    ]
    for index, path in enumerate(["time.0", "time.2", "stem", *blocks, "head.0", "head.2"]):
        for name in denoiser.get_submodule(path).state_dict():
            official = ".".join(_LAYER_NAMES.get(part, part) for part in name.split("."))
            if official.startswith("NIN"):
                official = official.replace("weight", "W").replace("bias", "b")
            names[f"{path}.{name}"] = f"all_modules.{index}.{official}"
    return names


def _filled(
    network: ModuleT, names: Mapping[str, str], weights: Mapping[str, Tensor], path: Path
) -> ModuleT:
    expected = {names[name]: list(tensor.shape) for name, tensor in network.state_dict().items()}
    found = {name: list(tensor.shape) for name, tensor in weights.items()}
    if misfits := [name for name in expected | found if expected.get(name) != found.get(name)]:
        name = misfits[0]
        raise UserError(
            f"checkpoint={path} is not the official default {type(network).__name__}: "
            f"{len(misfits)} tensors differ. For {name}, expected {expected.get(name, 'none')} "
            f"and found {found.get(name, 'none')}. {EXPECTED}"
        )
    # The official attention multiplies by W from the right, so it is stored as (in, out).
    state = {
        ours: (weights[theirs].T if theirs.endswith(".W") else weights[theirs]).float().contiguous()
        for ours, theirs in names.items()
    }
    network.load_state_dict(state, assign=True)
    return network
