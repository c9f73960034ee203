"""An encoder of the user's own, such as one trained on mammograms."""

import hashlib
import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from types import ModuleType

import torch
from torch import Tensor, nn

from mammostyle.digest import digest
from mammostyle.errors import UserError
from mammostyle.networks.encoders.base import Encoder
from mammostyle.networks.encoders.weights import building, read_weights

SIZES = range(1, 8193)


class CustomEncoder(Encoder):
    """A network that takes grey images in [0, 1], and whose output is checked."""

    def encode(self, images: Tensor) -> Tensor:
        if self.size is not None:
            resized = nn.functional.interpolate(images, self.size, mode="bicubic", antialias=True)
            images = resized.clamp(0, 1)
        subject = f"The network of encoder.{self.name}.factory"
        with _users_code(f"{subject} failed on images {list(images.shape)}"):
            # A copy, since a network that normalises in place would spoil the other scores.
            features = self.network(images.clone())
        if not isinstance(features, Tensor):
            raise UserError(
                f"{subject} returned a {type(features).__name__}. Make it return one tensor [B, D]."
            )
        if features.ndim != 2 or len(features) != len(images) or features.numel() == 0:
            raise UserError(
                f"{subject} returned shape {list(features.shape)} for {len(images)} images. "
                "Pool or flatten its output to [B, D]."
            )
        if not (features.is_floating_point() and features.isfinite().all()):
            raise UserError(
                f"{subject} returned NaN, infinity or integers. Check its weights and last layer."
            )
        return features.detach().to(torch.float32, copy=True)


def load_custom_encoder(
    name: str, factory: str, *, weights: Path | None = None, size: int | None = None
) -> Encoder:
    """Run the user's code, and freeze the network that it builds.

    Args:
        name: The name under which its scores are reported.
        factory: `package.module:function` or `file.py:function`. The function takes no arguments
            and returns a module from images [B, 1, H, W] in [0, 1] to features [B, D].
        weights: A state dict for that module, unless the function loads its own.
        size: The side to which images are resized, if any.
    """
    setting = f"encoder.{name}.factory={factory}"
    location, _, function = str(factory).rpartition(":")
    if not (location and function.isidentifier()):
        raise UserError(f"{setting}: give package.module:function or file.py:function.")
    _check_size(name, size)
    with _seeded(), _users_code(f"{setting} failed"):
        module = (
            _run_file(setting, location) if location.endswith(".py") else import_module(location)
        )
        build = getattr(module, function, None)
        if not callable(build):
            raise UserError(f"{setting}: {location} has no function {function}. Check its name.")
        network = _filled(name, setting, build(), weights)
    checksum = _checksum(network, function, [module, inspect.getmodule(build)])
    return CustomEncoder(name, network, size=size, checksum=checksum, weights_file=weights)


def wrap_network(
    name: str, build: Callable[[], nn.Module], *, weights: Path | None, size: int | None
) -> Encoder:
    """As `load_custom_encoder`, for a factory that has been registered."""
    subject = f"The factory of the encoder {name}"
    _check_size(name, size)
    with _seeded(), _users_code(f"{subject} failed"):
        network = _filled(name, subject, build(), weights)
    # A notebook's code has no file, and editing it must still outdate the cached features.
    layers = [(type(each).__name__, each.extra_repr(), _code(each)) for each in network.modules()]
    checksum = _checksum(network, repr(layers), [inspect.getmodule(build)])
    return CustomEncoder(name, network, size=size, checksum=checksum, weights_file=weights)


def _check_size(name: str, size: int | None) -> None:
    if size is not None and (not isinstance(size, int) or size not in SIZES):
        raise UserError(f"encoder.{name}.size={size}: give a whole number from 1 to {SIZES[-1]}.")


def _filled(name: str, subject: str, network: object, weights: Path | None) -> nn.Module:
    if not isinstance(network, nn.Module):
        raise UserError(
            f"{subject} returned a {type(network).__name__}. Make it return a torch.nn.Module."
        )
    if weights is not None:
        path = Path(weights).expanduser()
        with building(name, path):
            network.load_state_dict(read_weights(name, path))
    if any(nn.parameter.is_lazy(tensor) for tensor in network.parameters()):
        raise UserError(f"{subject} has lazy layers with no weights. Set encoder.{name}.weights.")
    return network.cpu().float()


def _code(layer: nn.Module) -> object:
    """What the layer's `forward` does, without the addresses that differ between processes."""
    code = getattr(layer.forward, "__code__", None)
    if code is None:
        return None
    constants = [each for each in code.co_consts if isinstance(each, (int, float, str, tuple))]
    return code.co_code, code.co_names, constants


@contextmanager
def _seeded() -> Iterator[None]:
    """Whatever a factory leaves to chance is the same in every run."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        yield


def _run_file(setting: str, location: str) -> ModuleType:
    path = Path(location).expanduser().resolve()
    if not path.is_file():
        raise UserError(f"{setting}: {path} is not a file. Check the path.")
    module = ModuleType(f"mammostyle_custom_{digest(str(path))}")
    module.__file__ = str(path)
    # Dataclasses look their module up here.
    sys.modules[module.__name__] = module
    # Unlike an import, this neither writes bytecode beside the file nor reads stale bytecode.
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module


def _checksum(network: nn.Module, function: str, modules: list[ModuleType | None]) -> str:
    """SHA-256 of every tensor, and of the files that define the factory and the layers."""
    modules = [*modules, *(inspect.getmodule(type(layer)) for layer in network.modules())]
    files = {Path(file) for module in modules if (file := getattr(module, "__file__", None))}
    checksum = hashlib.sha256(function.encode())
    for source in sorted(file.read_bytes() for file in files if file.is_file()):
        checksum.update(source)
    for key, tensor in [*network.named_parameters(), *network.named_buffers()]:
        checksum.update(key.encode() + tensor.detach().numpy().tobytes())
    return checksum.hexdigest()


@contextmanager
def _users_code(failure: str) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        raise UserError(f"{failure}: {type(error).__name__}: {error}") from error
