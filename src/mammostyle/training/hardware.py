"""The device, and the precision and memory format that suit it."""

from dataclasses import dataclass
from typing import Literal, TypeVar

import torch

from mammostyle.errors import UserError

ModuleT = TypeVar("ModuleT", bound=torch.nn.Module)


@dataclass(frozen=True)
class Hardware:
    accelerator: Literal["auto", "cpu", "gpu", "cuda"] = "auto"
    devices: Literal[1] = 1
    precision: Literal["auto", 32, "32-true", "bf16-mixed"] = "auto"
    """There is no fp16: its gradient scaler follows only one of a model's optimisers."""
    memory_format: Literal["auto", "contiguous", "channels_last"] = "auto"

    @property
    def device(self) -> torch.device:
        if self.accelerator == "cpu":
            return torch.device("cpu")
        if torch.cuda.is_available():
            return torch.device("cuda")
        if self.accelerator != "auto":
            raise UserError(
                f"trainer.accelerator={self.accelerator}, but torch finds no CUDA device. "
                "Set trainer.accelerator=cpu, or install a CUDA build of torch."
            )
        return torch.device("cpu")

    @property
    def lightning_precision(self) -> Literal["32-true", "bf16-mixed"]:
        if self.precision != "auto":
            return "bf16-mixed" if self.precision == "bf16-mixed" else "32-true"
        # Where bf16 is emulated, as on most CPUs, it is several times slower than float32.
        native = self.device.type == "cuda" and torch.cuda.is_bf16_supported(False)
        return "bf16-mixed" if native else "32-true"

    def arrange(self, network: ModuleT) -> ModuleT:
        """Lay out the weights, and with them the activations, in the chosen memory format."""
        suits = self.memory_format == "auto" and self.device.type == "cpu"
        if suits or self.memory_format == "channels_last":
            network.to(memory_format=torch.channels_last)
        return network
