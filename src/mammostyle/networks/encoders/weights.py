"""Finding, reading and identifying pretrained weights."""

import hashlib
import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

import huggingface_hub
import safetensors.torch
import torch
from torch import Tensor, nn

from mammostyle.atomic import atomic_path
from mammostyle.errors import UserError

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 10


def from_url(name: str, url: str) -> Path:
    """The file in torch's cache, downloaded if absent; its name ends in its SHA-256's start."""
    path = Path(torch.hub.get_dir(), "checkpoints", url.rpartition("/")[2])
    if path.is_file():
        return path
    log.info("Downloading the weights of %s to %s", name, path)
    try:
        # torch.hub has no timeout, and would hang behind a firewall that drops packets.
        with urlopen(url, timeout=TIMEOUT_SECONDS) as response:
            content = response.read()
        if not hashlib.sha256(content).hexdigest().startswith(path.stem.rpartition("-")[2]):
            raise OSError("the download has the wrong checksum")
        with atomic_path(path) as draft:
            draft.write_bytes(content)
    except (OSError, HTTPException) as error:
        raise _unavailable(name, url, error) from error
    return path


def from_hub(name: str, repository: str, file: str = "model.safetensors") -> Path:
    """A model's weights in the Hugging Face cache, downloaded if absent."""
    cached = huggingface_hub.try_to_load_from_cache(repository, file)
    if isinstance(cached, str):
        return Path(cached)
    log.info("Downloading the weights of %s from %s", name, repository)
    url = huggingface_hub.hf_hub_url(repository, file)
    try:
        # One attempt first: without a network, the download itself retries for minutes.
        huggingface_hub.get_hf_file_metadata(url, timeout=TIMEOUT_SECONDS)
        return Path(huggingface_hub.hf_hub_download(repository, file))
    except Exception as error:  # The hub's HTTP client, and so its errors, vary with its version.
        raise _unavailable(name, url, error) from error


def read_weights(name: str, path: Path) -> dict[str, Tensor]:
    """The tensors of a .safetensors or .pth file; nothing else in it is ever unpickled."""
    if not path.is_file():
        raise UserError(f"encoder.{name}.weights={path} is not a file. {_remedy(name)}")
    try:
        if path.suffix.lower() == ".safetensors":
            state = safetensors.torch.load_file(path)
        else:
            state = torch.load(path, map_location="cpu", weights_only=True)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error}. {_remedy(name)}") from error
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise UserError(
            f"{path} is damaged, or holds something other than tensors. {_remedy(name)}"
        ) from error
    if not isinstance(state, dict) or not all(
        isinstance(key, str) and isinstance(value, Tensor) for key, value in state.items()
    ):
        raise UserError(f"{path} is not a plain state dict of named tensors. {_remedy(name)}")
    if not all(value.isfinite().all() for value in state.values()):
        raise UserError(f"{path} holds NaN or infinite weights. {_remedy(name)}")
    return dict(state)


@contextmanager
def building(name: str, path: Path) -> Iterator[None]:
    """Surround the making of a network and the loading of `path` into it.

    Initialising layers draws random numbers, which must not disturb a seeded training run.
    """
    with torch.random.fork_rng(devices=[]):
        try:
            yield
        except RuntimeError as error:
            heading, _, details = str(error).partition("\n")
            if "loading state_dict" not in heading:
                raise
            raise misfit(name, path, details.splitlines()[0].split(",")[0].strip(" \t.")) from error


def misfit(name: str, path: Path, example: str) -> UserError:
    """The error for weights of another architecture."""
    return UserError(f"{path} does not fit {name}: {example}, … {_remedy(name)}")


def weights_checksum(network: nn.Module) -> str:
    """The `state_checksum` of a network's parameters and buffers."""
    return state_checksum(network.state_dict())


def state_checksum(state: Mapping[str, Tensor]) -> str:
    """SHA-256 of the float tensors, so that it is the same whichever file format held them."""
    digest = hashlib.sha256()
    for key, tensor in sorted(state.items()):
        if tensor.is_floating_point():
            digest.update(key.encode())
            digest.update(tensor.float().cpu().numpy().tobytes())
    return digest.hexdigest()


def _remedy(name: str) -> str:
    return (
        f"Set encoder.{name}.weights=FILE to a .pth or .safetensors file of {name}'s weights, "
        "or use metrics=basic, which needs none."
    )


def _unavailable(name: str, url: str, error: Exception) -> UserError:
    cause = str(error).strip().partition("\n")[0] or type(error).__name__
    return UserError(
        f"The weights of {name} are not on this machine, and the download failed ({cause}).\n"
        f"Fetch {url} elsewhere and copy it here.\n{_remedy(name)}"
    )
