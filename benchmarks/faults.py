"""Disturb `train`, `evaluate` and `translate`, repeat them, and compare with undisturbed runs.

    python benchmarks/faults.py [--faults 100] [--seed 0] [--first 0]

Each command is a real process, forked from this one. A fault strikes at a random one of its file
operations, so a seed gives the same faults on a busy machine. The exit status is 1 if any fault
ends in a traceback, a crash, a draft left behind or another result. It needs Linux or macOS.
"""

import argparse
import errno
import gc
import hashlib
import io
import os
import resource
import shutil
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from random import Random

import numpy as np
import torch
from PIL import Image

from mammostyle.cli.main import main as mammostyle
from mammostyle.config.request import Request
from mammostyle.datasets import headers
from mammostyle.datasets.phantoms import SCANNERS, grow_anatomy, render
from mammostyle.networks.encoders.weights import state_checksum
from mammostyle.report import figures

PEOPLE = 6
TRAINING = (
    "model=residual model.width=2 model.encoder=null data=whole data.spacing_mm=null "
    "data.long_side=128 data.patch_size=32 data.stride=8 data.batch_size=2 metrics=basic "
    "data.patches={train:8,validation:4,test:4} metrics.kid={subsets:2,subset_size:2} "
    "trainer.max_steps=4 trainer.val_check_interval=2 trainer.log_every_n_steps=3"
)
# What makes the second job's result another one.
RIVAL = {"train": "seed=1", "evaluate": "split=validation", "translate": "strength=0.5"}

Files = dict[str, str]
Hook = Callable[[str, str], None]
"""Called with "read" or "write", and the path, before each file operation."""


class Failure(Exception):
    """A command that neither gave the undisturbed result nor refused clearly."""


class Job:
    """`mammostyle ARGUMENTS` as a process, with `hook` on its operations below `root`."""

    def __init__(self, arguments: list[str], root: Path, hook: Hook | None = None) -> None:
        self.pipe, end = os.pipe()
        self.status: int | None = None
        sys.stdout.flush()
        self.pid = os.fork()
        if self.pid:
            os.close(end)
            return
        os.dup2(end, 1)
        os.dup2(end, 2)
        status = 1
        try:
            if hook:
                sys.addaudithook(partial(_audit, str(root), hook))
            mammostyle(arguments)
            status = 0
        except SystemExit as stop:
            print(stop.code)
        except BaseException:
            traceback.print_exc()
        finally:
            sys.stdout.flush()
            os._exit(status)

    def pause(self) -> None:
        """Wait until it has stopped itself, or has ended."""
        _, status = os.waitpid(self.pid, os.WUNTRACED)
        if not os.WIFSTOPPED(status):
            self.status = os.waitstatus_to_exitcode(status)

    def end(self, *allowed: str) -> str:
        """One of `allowed`, which are among "done", "refused" and "killed"."""
        with os.fdopen(self.pipe, errors="replace") as pipe:
            self.output = pipe.read()
        if self.status is None:
            self.status = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        ending = {0: "done", 1: "refused", -signal.SIGKILL: "killed"}.get(self.status)
        if ending not in allowed or "Traceback" in self.output:
            raise Failure(f"exit status {self.status}: {self.output[-1500:]}")
        return ending


def _audit(root: str, hook: Hook, event: str, arguments: tuple) -> None:
    watched = event in ("open", "os.rename", "os.remove", "os.mkdir", "os.rmdir")
    if watched and str(arguments[0]).startswith(root):
        reads = event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR)
        hook("read" if reads else "write", str(arguments[0]))


def at(kind: str, number: int, strike: Callable[[str], None]) -> Hook:
    """Call `strike` once, before operation `number` of this kind."""
    seen = iter(range(10**9))

    def hook(found: str, path: str) -> None:
        if found == kind and next(seen) == number:
            strike(path)

    return hook


@dataclass
class Site:
    """Two domains with a cache and an output folder, and one verb's command on them."""

    root: Path
    verb: str
    checkpoint: Path

    def __post_init__(self) -> None:
        self.output, self.cache = self.root / "output", self.root / "cache"

    def arguments(self) -> list[str]:
        sides = ["source"] if self.verb == "translate" else ["source", "target"]
        return [
            self.verb,
            *(TRAINING.split() if self.verb == "train" else [f"checkpoint={self.checkpoint}"]),
            *(f"{side}.root={self.root / side}" for side in sides),
            *(f"output_dir={self.output}", f"cache_dir={self.cache}"),
            *("workers=1", "trainer.accelerator=cpu"),
        ]

    def start(self, hook: Hook | None = None, *overrides: str) -> Job:
        verb, *keys = arguments = [*self.arguments(), *overrides]
        Request.parse(verb, keys, None)  # Remembered, so that no fork has to compose it.
        return Job(arguments, self.root, hook)

    def clear(self) -> None:
        for folder in (self.output, self.cache, self.root / "output_withdrawn"):
            shutil.rmtree(folder, ignore_errors=True)

    def result(self) -> Files:
        """A hash of each visible file. That of a checkpoint is of its weights."""
        return {
            str(file.relative_to(self.output)): (
                state_checksum(torch.load(file, weights_only=True)["state_dict"])
                if file.suffix == ".ckpt"
                else hashlib.sha256(file.read_bytes()).hexdigest()
            )
            for file in self.output.rglob("*")
            if file.is_file() and "/." not in f"/{file.relative_to(self.output)}"
        }

    def expect(self, wanted: Files) -> None:
        if wrong := sorted({name for name, _ in self.result().items() ^ wanted.items()}):
            raise Failure(f"another result in {', '.join(wrong[:8])}")
        # A header index is written without a lock, so nobody can tell that its draft is dead.
        if drafts := [d for d in self.root.rglob(".draft-*") if d.parent.name != "headers"]:
            raise Failure(f"{drafts[0]} is left behind")


@dataclass
class Trial:
    """A site, with what its command does when it is left alone. Each fault returns its outcome."""

    site: Site
    operations: Counter[str] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        site = self.site
        site.clear()
        job = site.start(lambda kind, _: os.write(1, f"<{kind}>".encode()))
        job.end("done")
        self.operations.update({kind: job.output.count(f"<{kind}>") for kind in ("read", "write")})
        self.wanted = site.result()
        self.finished = site.root.with_name(f"finished_{site.verb}")
        for folder in (site.output, site.cache):
            shutil.copytree(folder, self.finished / folder.name)

    def moment(self, random: Random, strike: Callable[[str], None], kind: str = "") -> Hook:
        kind = kind or random.choice(["read", "write", "write"])
        return at(kind, random.randrange(self.operations[kind]), strike)

    def repeat(self) -> str:
        """Nothing stands in its way any more, so only a finished evaluation may be refused."""
        complete = self.site.verb == "evaluate" and (self.site.output / "scores.json").exists()
        self.site.start().end("refused" if complete else "done")
        self.site.expect(self.wanted)
        return "same"

    def kill(self, random: Random) -> str:
        self.site.start(self.moment(random, _die)).end("killed")
        return self.repeat()

    def full_disk(self, random: Random) -> str:
        """From some moment on no file can grow past a limit, so writes fail half way."""
        limit = random.choice([0, 100, 1000])

        def fill(_: str) -> None:
            resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

        job = self.site.start(self.moment(random, fill, "write"))
        if job.end("refused", "done") == "refused" and "full" not in job.output:
            raise Failure(f"the cause is not named: {job.output[-500:]}")
        return self.repeat()

    def read_error(self, random: Random) -> str:
        """One opening of an image fails, as on a network filesystem."""
        roots = tuple(str(self.site.root / side) for side in ("source", "target"))

        def fail(path: str) -> None:
            raise OSError(errno.EIO, os.strerror(errno.EIO), path)

        hook = at("read", random.randrange(4 * PEOPLE), fail)
        job = self.site.start(lambda kind, path: path.startswith(roots) and hook(kind, path))
        if job.end("refused", "done") == "done":
            self.site.expect(self.wanted)
        return self.repeat()

    def damaged_cache(self, random: Random) -> str:
        """What `translate` has written is a cache too. It may be cut short, or be gone."""
        site = self.site
        shutil.copytree(self.finished / "cache", site.cache)
        cached = sorted(f for f in site.cache.rglob("*") if f.is_file() and f.suffix != ".lock")
        for file in random.sample(cached, min(len(cached), 4)):
            _damage(file, random.choice(["empty", "halve", "delete", "flip", "flip"]))
        if site.verb == "translate":
            shutil.copytree(self.finished / "output", site.output)
            written = sorted([*site.output.glob("*.png"), *site.output.glob(".journal/*.json")])
            for file in random.sample(written, 3):
                _damage(file, random.choice(["empty", "halve", "delete"]))
        return self.repeat()

    def changed_source(self, random: Random) -> str:
        """After a whole or a killed run. The right result is a fresh run's on the changed files."""
        site = Site(self.site.root.with_name("changed"), self.site.verb, self.site.checkpoint)
        shutil.rmtree(site.root, ignore_errors=True)
        shutil.copytree(self.site.root, site.root)
        time.sleep(headers.SETTLED_NS / 1e9)
        site.start(random.choice([None, self.moment(random, _die)])).end("done", "killed")
        if site.verb == "evaluate" or (site.verb == "train" and random.random() < 0.3):
            shutil.rmtree(site.output, ignore_errors=True)  # Only the cache remembers.
        random.choice([_paint, _paint, _edit_row, _remove])(site.root / "source", random)
        job = site.start()
        if job.end("done", "refused") == "refused":
            if "have changed" not in job.output:
                raise Failure(f"the cause is not named: {job.output[-500:]}")
            return "refused"
        repeated = site.result()
        site.clear()
        site.start().end("done")
        site.expect(repeated)
        return "same"

    def second_job(self, random: Random) -> str:
        """One job is held up while another, with other settings, runs to its end."""
        first = self.site.start(self.moment(random, lambda _: signal.raise_signal(signal.SIGSTOP)))
        first.pause()
        try:
            won = self.site.start(None, RIVAL[self.site.verb]).end("done", "refused") == "done"
        finally:
            if first.status is None:
                os.kill(first.pid, signal.SIGCONT)
            ending = first.end("done", "refused")
        if won == (ending == "done"):
            raise Failure("both jobs ran" if won else "both jobs were refused")
        wanted = self.wanted
        if won:
            wanted = self.site.result()
            self.site.clear()
            self.site.start(None, RIVAL[self.site.verb]).end("done")
        self.site.expect(wanted)
        return "refused"


def _die(_: str) -> None:
    signal.raise_signal(signal.SIGKILL)


def _damage(file: Path, how: str) -> None:
    data = bytearray(file.read_bytes())
    if how == "delete":
        file.unlink()
    elif how == "flip":
        data[len(data) * 3 // 4] ^= 1
        _rewrite(file, data)
    else:
        _rewrite(file, data[: len(data) // 2 * (how == "halve")])


def _rewrite(file: Path, data: bytes) -> None:
    """In place and under its former time, as `cp -p` leaves it."""
    status = file.stat()
    file.write_bytes(data)
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))


def _paint(source: Path, random: Random) -> None:
    """Darken a few rows. In the large image they lie where its fingerprint does not look."""
    file = source / f"{random.choice([0, random.randrange(PEOPLE)])}.tif"
    pixels, stored = np.array(Image.open(file)), file.read_bytes()
    before = pixels.tobytes()
    middle = len(pixels) // 2
    pixels[middle - 3 : middle + 3] //= 2
    _rewrite(file, stored.replace(before, pixels.tobytes()))


def _edit_row(source: Path, random: Random) -> None:
    table, number = source / "labels.csv", random.randrange(PEOPLE)
    edited = random.choice(["R,CC,benign", "L,ML,benign", "L,CC,normal"])
    row = f"source{number},"
    _rewrite(table, table.read_text().replace(f"{row}L,CC,benign", row + edited).encode())


def _remove(source: Path, random: Random) -> None:
    (source / f"{random.randrange(PEOPLE)}.tif").unlink()


def write_domains(root: Path) -> None:
    """Uncompressed, so that a change keeps the size. One image is too large to be hashed whole."""
    for side, scanner, first in (("source", "cmmd", 0), ("target", "vdm", PEOPLE)):
        (root / side).mkdir(parents=True)
        rows = ["file,person,side,view,label,phantom"]
        for number in range(PEOPLE):
            seed = first + number
            anatomy = grow_anatomy(seed, long_side=128 if seed else 768, side="L")
            pixels = np.rint(render(anatomy, SCANNERS[scanner], seed) * 65535).astype(np.uint16)
            Image.fromarray(pixels).save(root / side / f"{number}.tif")
            rows.append(f"{number}.tif,{side}{number},L,CC,benign,true")
        (root / side / "labels.csv").write_text("\n".join(rows) + "\n")


def prepare(scratch: Path) -> dict[str, Trial]:
    """Run a training and a translation here, so that the forks have nothing left to import."""
    torch.set_num_threads(1)
    figures.svg_uri = lambda _: "data:,"  # Plots would be a third of the time, and write no file.
    headers.SETTLED_NS = 5 * 10**7
    parse = cache(Request.parse)
    Request.parse = lambda verb, keys, conf: parse(verb, tuple(keys), conf)
    write_domains(scratch / "site")
    sites = {verb: Site(scratch / "site", verb, scratch / "run") for verb in RIVAL}
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        mammostyle([*sites["train"].arguments(), f"output_dir={scratch / 'run'}"])
        mammostyle(sites["translate"].arguments())
    gc.freeze()
    return {verb: Trial(site) for verb, site in sites.items()}


FAULTS = (
    "kill",
    "full_disk",
    "damaged_cache",
    "changed_source",
    "second_job",
    "read_error",
    "kill",
)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--first", type=int, default=0, help="the first fault's number")
    options = parser.parse_args()
    outcomes: Counter[tuple[str, str]] = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        trials = prepare(Path(scratch).resolve())
        for number in range(options.first, options.first + options.faults):
            # 7 and 3 have no common factor, so every verb meets every fault.
            fault, verb = FAULTS[number % len(FAULTS)], list(trials)[number % len(trials)]
            trials[verb].site.clear()
            try:
                outcome = getattr(trials[verb], fault)(Random(f"{options.seed} {number}"))
            except Failure as failure:
                outcome = "FAILED"
                print(f"Fault {number}, {fault} in {verb}: {failure}", flush=True)
            outcomes[fault, outcome] += 1

    print("| Fault | Undisturbed result | Clear refusal | Failed |\n|---|---|---|---|")
    for fault in dict.fromkeys(FAULTS):
        counts = (str(outcomes[fault, each]) for each in ("same", "refused", "FAILED"))
        print(f"| {fault.replace('_', ' ')} | {' | '.join(counts)} |")
    print(f"\n{options.faults} faults took {sum(os.times()[:4]):.0f} s of CPU time.")
    sys.exit(any(outcome == "FAILED" for _, outcome in outcomes))


if __name__ == "__main__":
    main()
