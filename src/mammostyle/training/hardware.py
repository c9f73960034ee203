"""The devices, who launches their processes, and the precision and layout that suit them."""

import os
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self, TypeVar

import torch
from lightning.fabric.plugins.environments import (
    ClusterEnvironment,
    LightningEnvironment,
    SLURMEnvironment,
    TorchElasticEnvironment,
)
from pydantic import PositiveInt

from mammostyle.errors import UserError
from mammostyle.training.driver import warn_of_idle_gpus, why_no_cuda
from mammostyle.training.launcher import (
    check_launch,
    check_on_node,
    check_step,
    under_srun,
    under_torchrun,
)

ModuleT = TypeVar("ModuleT", bound=torch.nn.Module)


@dataclass(frozen=True)
class Hardware:
    """The `trainer` keys that choose devices, precision and speed-ups."""

    accelerator: Literal["auto", "cpu", "gpu", "cuda"] = "auto"
    devices: PositiveInt | Literal["auto"] = 1
    """On each node. Under torchrun or srun, there is one for each process that they start."""
    num_nodes: PositiveInt = 1
    precision: Literal["auto", 32, "32-true", "bf16-mixed"] = "auto"
    """There is no fp16: its gradient scaler follows only one of a model's optimisers."""
    memory_format: Literal["auto", "contiguous", "channels_last"] = "auto"
    benchmark: bool = False
    """Let cuDNN time its kernels and keep the fastest."""
    compile: bool = False
    cuda_graph: bool = False
    """On a GPU, run what `compile` compiles as CUDA graphs."""

    @cached_property
    def cluster(self) -> ClusterEnvironment:
        """Who starts the processes: torchrun, srun or Lightning."""
        if under_torchrun():
            return TorchElasticEnvironment()
        if not under_srun():
            return LightningEnvironment()
        check_step()
        return SLURMEnvironment(auto_requeue=False)

    @property
    def is_first(self) -> bool:
        """Whether this is rank zero, which Lightning knows only once training has begun."""
        return self.cluster.local_rank() == self.cluster.node_rank() == 0

    @property
    def nodes(self) -> int:
        """The number of machines."""
        if isinstance(self.cluster, TorchElasticEnvironment):
            return self.cluster.world_size() // int(os.environ["LOCAL_WORLD_SIZE"])
        if isinstance(self.cluster, SLURMEnvironment):
            return int(os.environ["SLURM_NNODES"])
        return self.num_nodes

    @property
    def ranks(self) -> int:
        """The number of processes on all machines."""
        if not isinstance(self.cluster, LightningEnvironment):
            return self.cluster.world_size()
        on_gpu = self.device.type == "cuda"
        if self.devices == "auto":
            return self.nodes * (torch.cuda.device_count() if on_gpu else 2)
        if on_gpu and self.devices > torch.cuda.device_count():
            raise UserError(
                f"trainer.devices={self.devices}, but torch finds {torch.cuda.device_count()}."
            )
        return self.nodes * self.devices

    @property
    def device(self) -> torch.device:
        """The device of this process."""
        if self.accelerator == "cpu":
            return torch.device("cpu")
        if torch.cuda.is_available():
            return torch.device("cuda", self.cluster.local_rank())
        if self.accelerator != "auto":
            raise UserError(
                f"trainer.accelerator={self.accelerator}, but torch finds no CUDA device. "
                f"{why_no_cuda()}\nTo do without a GPU, set trainer.accelerator=cpu."
            )
        warn_of_idle_gpus()
        return torch.device("cpu")

    @property
    def lightning_precision(self) -> Literal["32-true", "bf16-mixed"]:
        """`precision`, with `auto` decided."""
        if self.precision != "auto":
            return "bf16-mixed" if self.precision == "bf16-mixed" else "32-true"
        # Where bf16 is emulated, as on most CPUs, it is several times slower than float32.
        native = self.device.type == "cuda" and torch.cuda.is_bf16_supported(False)
        return "bf16-mixed" if native else "32-true"

    def settled(self) -> Self:
        """With what `auto` and the launcher mean on this machine."""
        check_on_node()
        gpus = torch.cuda.device_count() if self.device.type == "cuda" else 0
        check_launch(self.ranks, self.nodes, gpus)
        return replace(
            self,
            accelerator="cuda" if self.device.type == "cuda" else "cpu",
            devices=self.ranks // self.nodes,
            num_nodes=self.nodes,
            precision=self.lightning_precision,
        )

    def arrange(self, network: ModuleT) -> ModuleT:
        """Lay out the weights, and with them the activations, in the chosen memory format."""
        suits = self.memory_format == "auto" and self.device.type == "cpu"
        if suits or self.memory_format == "channels_last":
            network.to(memory_format=torch.channels_last)
        return network
