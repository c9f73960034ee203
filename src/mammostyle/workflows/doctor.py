"""`doctor`"""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any

import torch
from lightning.pytorch import LightningDataModule

from mammostyle.checkpoints.format import Provenance
from mammostyle.datasets.record import Record
from mammostyle.errors import Faults, UserError, explained
from mammostyle.models import translates
from mammostyle.models.base import Model
from mammostyle.models.progan.growth import Growth, Moment
from mammostyle.patches.datamodule import PatchDataModule
from mammostyle.patches.draw import drawing_order
from mammostyle.progress import silenced
from mammostyle.settings import narrowed
from mammostyle.training.acceleration import Acceleration
from mammostyle.training.divergence import DivergenceGuard
from mammostyle.training.driver import driver_version
from mammostyle.training.hardware import Hardware
from mammostyle.training.kernel_cache import kernels_in
from mammostyle.training.rehearsal import Rehearsal, peak_memory
from mammostyle.training.seeding import StepSeeding
from mammostyle.training.trainer import build_trainer
from mammostyle.versions import versions
from mammostyle.workflows.claim import check_folder
from mammostyle.workflows.inputs import SIDES, Parts, draw_patches
from mammostyle.workflows.preflight import Preflight, check_patch_counts, splits_of
from mammostyle.workflows.results import Result
from mammostyle.workflows.resume import FormerRun
from mammostyle.workflows.settings import RunSettings
from mammostyle.workflows.storage import check_locks, check_room
from mammostyle.workflows.synthesis import open_whole_images
from mammostyle.workflows.synthesiser_training import build_progan, check_inputs

log = logging.getLogger(__name__)

_IMAGES, _PATCHES = 8, 16  # Of each domain, for the steps.
_PATIENCE = timedelta(minutes=5)


@dataclass(frozen=True)
class _Sample:
    """The run's model with a little of its data, and the size of the whole run."""

    model: Model[Any]
    data: LightningDataModule
    steps: int
    cache_bytes: int


@dataclass
class _Examination:
    faults: Faults = field(default_factory=Faults)
    lines: list[str] = field(default_factory=list)

    def note(self, topic: str, finding: str) -> None:
        self.lines.append(f"{topic:<11}{finding}")

    @contextmanager
    def of(self, topic: str) -> Iterator[None]:
        """A fault in this block is listed, and the next check is made."""
        with self.faults.noted():
            try:
                with explained():
                    yield
            except UserError:
                self.note(topic, "FAILED")
                raise


def doctor(settings: RunSettings) -> Result:
    """Check what `train` would need, and take its first steps. Only `cache_dir` is written to.

    Raises:
        UserError: With every fault that was found.
    """
    with nullcontext() if settings.trainer.is_first else silenced():
        exam = _examine(settings)
    if exam.faults.found:
        log.info("\n%s\n", "\n".join(exam.lines))
    exam.faults.raise_any()
    return Result(settings.output_dir, [*exam.lines, "", "Nothing stands in the way of this run."])


def _examine(settings: RunSettings) -> _Examination:
    exam, sample, begun = _Examination(), None, None
    exam.note("Software", ", ".join(f"{key} {each}" for key, each in versions().items() if each))
    with exam.of("Devices"):
        settings = replace(settings, trainer=settings.trainer.settled())
        exam.note("Devices", _devices(settings))
    if exam.faults.found:  # The inputs can be checked without them.
        settings = replace(settings, trainer=replace(settings.trainer, accelerator="cpu"))
    with exam.of("Run"):
        if former := FormerRun.find(settings.output_dir):
            former.check(settings, pending=True)
            begun = former.provenance
            exam.note("Run", f"carries on from step {former.step}; the time is that of all steps")
    with exam.of("Folders"):
        _check_folders(settings)
        exam.note("Folders", "output_dir and cache_dir can be written to and locked")
    with exam.of("Inputs"):
        sample = (_translator if translates(settings.model.name) else _synthesiser)(settings, begun)
        exam.note("Inputs", "the images and all pretrained weights are there")
    if sample:
        with exam.of("Space"):
            needs = {"output_dir": (settings.output_dir, _checkpoint_bytes(sample.model))}
            needs["cache_dir"] = (settings.cache_dir, sample.cache_bytes)
            exam.note("Space", check_room(needs))
    if sample and not exam.faults.found:
        with exam.of("Steps"):
            _rehearse(settings, sample, exam)
    else:
        exam.note("Steps", "not tried until the rest is mended")
    return exam


def _devices(settings: RunSettings) -> str:
    hardware = settings.trainer
    count = f"{hardware.ranks} rank(s) on {hardware.nodes} node(s), {hardware.lightning_precision}"
    if hardware.device.type == "cpu":
        return f"CPU, {count}"
    card, driver = torch.cuda.get_device_name(hardware.device), driver_version() or "unknown"
    return f"{card}, driver {driver}, CUDA {torch.version.cuda}, {count}"


def _check_folders(settings: RunSettings) -> None:
    faults = Faults()
    with faults.noted():
        check_folder("train", settings)
        check_locks("output_dir", settings.output_dir)
    with faults.noted():
        check_locks("cache_dir", settings.cache_dir)
    faults.raise_any()


def _few(parts: Parts, settings: RunSettings) -> list[Record]:
    return drawing_order(parts["train"], settings.split_seed)[:_IMAGES]


def _translator(settings: RunSettings, begun: Provenance | None) -> _Sample:
    checked = Preflight.of(settings, begun)
    settings, model, data = checked.settings, checked.model, checked.settings.data
    check_patch_counts(settings, checked.domains)
    source, target = (
        draw_patches(settings, side, _few(checked.domains[side], settings), _PATCHES)
        for side in SIDES
    )
    if not (len(source) and len(target)):
        raise UserError("The first images give no patch. `mammostyle inspect` says why.")
    model.prepare(source, target, checked.encoder)
    pairs = model.settings.epochs * data.patches["train"]
    steps = model.fixed_steps or settings.trainer.max_steps
    steps = steps or math.ceil(pairs / (data.batch_size * settings.trainer.ranks))
    # Of both domains, in 16 bits; the real baseline has as many as the test.
    patches = 2 * sum(data.patches[split] for split in splits_of(settings)) + data.patches["test"]
    loader = PatchDataModule(source, target, data, settings.seed, endless=True)
    return _Sample(model, loader, steps, 2 * patches * data.patch_size**2)


class _Grown(Growth):
    """A timetable that begins at full size, where a step needs the most time and memory."""

    def at(self, step: int) -> Moment:
        return super().at(self.growing_steps + step)


def _synthesiser(settings: RunSettings, begun: Provenance | None) -> _Sample:
    parts, _ = check_inputs(settings, begun)
    method, hardware = settings.model.settings, settings.trainer
    images = open_whole_images(settings, {"train": _few(parts, settings)}, ["train"])["train"]
    growth = method.growth(settings.data.batch_size, hardware.ranks)
    model, data = build_progan(settings, images, narrowed(growth, _Grown))
    height, width = method.frame.shape()
    stored = 2 * height * width * sum(map(len, parts.values()))
    return _Sample(model, data, hardware.max_steps or growth.steps, stored)


def _checkpoint_bytes(model: Model[Any]) -> int:
    """`best.ckpt`, and `last.ckpt` beside its draft, with Adam's two moments."""
    weights = sum(each.nbytes for each in model.state_dict().values() if torch.is_tensor(each))
    trained = sum(each.nbytes for each in model.parameters() if each.requires_grad)
    return weights + 2 * (weights + 2 * trained)


def _rehearse(settings: RunSettings, sample: _Sample, exam: _Examination) -> None:
    hardware, rehearsal = settings.trainer, Rehearsal()
    guard = DivergenceGuard(1, settings.output_dir / "checkpoints" / "last.ckpt")
    callbacks = [StepSeeding(settings.seed), rehearsal, guard]
    trainer = build_trainer(hardware, sample.steps, callbacks, [], None, patience=_PATIENCE)
    log.info("Taking the first steps of %s on %d rank(s)", settings.model.name, hardware.ranks)
    try:
        with kernels_in(settings.cache_dir):
            trainer.fit(hardware.arrange(sample.model), sample.data)
    except torch.distributed.DistError as error:
        raise UserError(
            f"The ranks cannot reach each other: {str(error).splitlines()[0]}\nNCCL_DEBUG=INFO "
            "tells more. Often NCCL_SOCKET_IFNAME must name the network between the nodes."
        ) from error
    if rehearsal.link:
        exam.note("Ranks", rehearsal.link)
    exam.note("Steps", f"{trainer.global_step} taken, with finite losses and weights")
    with exam.of("Fast path"):
        (fast,) = (each for each in trainer.callbacks if isinstance(each, Acceleration))  # type: ignore[attr-defined]
        exam.note("Fast path", _fast_path(fast, hardware))
    exam.note("Memory", f"{' and '.join(peak_memory(hardware.device))} for each rank, in training")
    if rehearsal.timed:
        exam.note("Time", rehearsal.describe(sample.steps, sample.model, grown=True))


def _fast_path(fast: Acceleration, hardware: Hardware) -> str:
    if fast.fault:
        raise UserError(
            f"The compiled step fails its check, so training would be eager: {fast.fault}"
        )
    if fast.compiled:
        return "the compiled step agrees with the eager one"
    return "this model has none" if hardware.compile else "off; trainer=a100 turns it on"
