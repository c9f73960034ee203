"""DINOv2 (Oquab et al., 2024) and CLIP (Radford et al., 2021), as `transformers` builds them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from mammostyle.errors import UserError
from mammostyle.networks.encoders.base import IMAGENET, Colours, Encoder, as_photographs
from mammostyle.networks.encoders.weights import (
    building,
    from_hub,
    misfit,
    read_weights,
    state_checksum,
)

PATCH = 14

# The architectures stand here so that a file of weights is all that an offline machine needs.
VIT_SMALL = {"hidden_size": 384, "num_hidden_layers": 12, "num_attention_heads": 6}
VIT_LARGE = {"hidden_size": 1024, "num_hidden_layers": 24, "num_attention_heads": 16}

DINO_VARIANTS = {"small": VIT_SMALL, "large": VIT_LARGE}
DINO_DEFAULT_SIZE = 224
DINO_TRAINING_SIZE = 518
DINO_SIZES = range(PATCH, 2049, PATCH)

CLIP_ARCHITECTURE = VIT_LARGE | {"intermediate_size": 4096, "projection_dim": 768}
CLIP_SIZE = 336
CLIP_COLOURS: Colours = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)


class DINOv2(Encoder):
    """The normalised class token, of the whole image resized to `size` × `size`."""

    def __init__(self, name: str, weights: Path | None = None, size: int | None = None) -> None:
        variant = name.removeprefix("dinov2_")
        size = DINO_DEFAULT_SIZE if size is None else size
        if not isinstance(size, int) or size not in DINO_SIZES:
            raise UserError(
                f"encoder.{name}.size={size}: give a multiple of {PATCH}, up to {DINO_SIZES[-1]}."
            )
        with _quiet_transformers(name) as transformers:
            path = weights or from_hub(name, f"facebook/dinov2-{variant}")
            config = transformers.Dinov2Config(
                image_size=DINO_TRAINING_SIZE, patch_size=PATCH, **DINO_VARIANTS[variant]
            )
            network, checksum = _load(name, path, transformers.Dinov2Model, config)
        super().__init__(name, network, size=size, checksum=checksum, weights_file=path)

    def encode(self, images: Tensor) -> Tensor:
        features: Tensor = self.network(as_photographs(images, self.size, IMAGENET)).pooler_output
        # The token is a view, which would keep every other token of the batch in memory.
        return features.clone()


class CLIP(Encoder):
    """The projected image embedding of ViT-L/14 at 336 px, at unit length."""

    def __init__(self, name: str, weights: Path | None = None, size: int | None = None) -> None:
        if size not in (None, CLIP_SIZE):
            raise UserError(
                f"encoder.{name}.size={size}: CLIP-MMD is defined at {CLIP_SIZE}. Leave it out."
            )
        with _quiet_transformers(name) as transformers:
            path = weights or from_hub(
                name, "openai/clip-vit-large-patch14-336", "pytorch_model.bin"
            )
            config = transformers.CLIPVisionConfig(
                image_size=CLIP_SIZE, patch_size=PATCH, **CLIP_ARCHITECTURE
            )
            network, checksum = _load(
                name, path, transformers.CLIPVisionModelWithProjection, config
            )
        super().__init__(name, network, size=CLIP_SIZE, checksum=checksum, weights_file=path)

    def encode(self, images: Tensor) -> Tensor:
        output = self.network(as_photographs(images, self.size, CLIP_COLOURS))
        return nn.functional.normalize(output.image_embeds)


def _load(name: str, path: Path, model: Any, config: Any) -> tuple[nn.Module, str]:
    """The network, and a checksum of the file's tensors, whose names outlast the library's own."""
    state = read_weights(name, path)
    checksum = state_checksum(state)
    with building(name, path):
        network, report = model.from_pretrained(
            None,
            config=config,
            state_dict=state,
            dtype=torch.float32,
            ignore_mismatched_sizes=True,
            output_loading_info=True,
        )
    # The library would leave these at random values.
    if unfilled := [*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])]:
        raise misfit(name, path, f"{min(unfilled)} is missing or has another shape")
    return network, checksum


@contextmanager
def _quiet_transformers(name: str) -> Iterator[Any]:
    """The optional library, without its progress bars and its list of CLIP's unused text layers."""
    try:
        import transformers
    except ImportError as error:
        raise UserError(
            f"The encoder {name} needs the transformers package ({error}). Install it with "
            "`pip install 'mammostyle[transformers]'`, or choose other `encoders`."
        ) from error
    logging: Any = transformers.logging
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    hook = logging.set_tqdm_hook(lambda bar, args, named: bar(*args, **named | {"disable": True}))
    try:
        yield transformers
    finally:
        logging.set_tqdm_hook(hook)
        logging.set_verbosity(verbosity)
