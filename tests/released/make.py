"""Write the files in `91ea5b3/`, with a checkout of that commit on the path:

    PYTHONPATH=RELEASE/src:$PWD/tests/support python tests/released/make.py

They stand for what users have on their disks, so they are never made again with later code.
`expected.json` holds what the release itself made of them.
"""

import gzip
import json
import shutil
import signal
from contextlib import chdir
from unittest.mock import patch

import numpy as np
from mammostyle.cli.config import Request, anchored
from mammostyle.cli.study import _create, _Keys
from PIL import Image
from pinned import (
    MADE_IN,
    OTHER_RUNS,
    RUNS,
    STOPPED_AT,
    STORED,
    last_losses,
    places,
    probe,
    train_command,
    translate_command,
)

from mammostyle.cli.main import main
from mammostyle.datasets.phantoms import SCANNERS, Finding, grow_anatomy, render
from mammostyle.datasets.spreadsheet import write_csv
from mammostyle.imaging.write import write_png
from mammostyle.inference.journal import Journal
from mammostyle.settings import parse
from mammostyle.training.stopping import LastCheckpoint

# The release ignores this column, and splits these patients otherwise.
USERS_SPLIT = ["test", "test", "validation", "train", "train", "train"]
# Pictures and logs are not read again, and would take most of the room.
LEFT_OUT = shutil.ignore_patterns(
    "cache", "samples", "*.html", "*.log", "*lock", "multirun.yaml", "downstream.png"
)


def write_domain(side, scanner, first_seed):
    """The source has 12 bits, a spacing and a split. The target has 8 bits and neither."""
    rows = []
    for number, split in enumerate(USERS_SPLIT):
        for view, breast, label in (("CC", "L", "benign"), ("MLO", "R", "malignant")):
            seed, findings = first_seed + number, [Finding("mass", label == "malignant")]
            anatomy = grow_anatomy(seed, long_side=128, view=view, side=breast, findings=findings)
            pixels, file = render(anatomy, SCANNERS[scanner], seed), f"{seed}_{view}.png"
            row = {"file": file, "person": f"P{seed}", "side": breast, "view": view, "label": label}
            if side == "source":
                write_png(MADE_IN / side / file, pixels * 4095 / 65535, phantom=True)
                row |= {"spacing": anatomy.spacing_mm, "split": split}
            else:
                write_png(MADE_IN / side / file, pixels, bits=8, phantom=True)
            rows.append(row)
    write_csv(MADE_IN / side / "labels.csv", rows, list(rows[0]))


def stop_midway(name):
    end_step = LastCheckpoint.on_train_batch_end

    def signalled(self, trainer, *others):
        if trainer.global_step == STOPPED_AT:
            signal.raise_signal(signal.SIGTERM)
        end_step(self, trainer, *others)

    with patch.object(LastCheckpoint, "on_train_batch_end", signalled):
        run_until_stopped(train_command(MADE_IN, name))


def run_until_stopped(command):
    try:
        main(command)
    except SystemExit as stop:
        if not isinstance(stop.code, int):
            raise
    else:
        raise RuntimeError(f"{command} was not stopped")


def translate_half():
    """Two patients are translated. Four more are added, and that run is interrupted."""
    table = MADE_IN / "source/labels.csv"
    whole = table.read_bytes()
    table.write_bytes(b"".join(whole.splitlines(keepends=True)[:5]))
    main(translate_command(MADE_IN))
    table.write_bytes(whole)
    add = Journal.add

    def interrupted(self, *entry):
        if len(list(self.folder.glob(".journal/*.json"))) == 6:
            raise KeyboardInterrupt
        add(self, *entry)

    with patch.object(Journal, "add", interrupted):
        run_until_stopped(translate_command(MADE_IN))


def hold_study():
    """Five readers answer, and the last leaves early."""
    folder = f"output_dir={MADE_IN / 'study'}"
    sets = [f"real.root={MADE_IN / 'target'}", f"synthetic.root={MADE_IN / 'source'}"]
    design = ["rounds=4", "max_images=6", "images.height=80", "images.width=64", "workers=1"]
    config = anchored(Request.parse("study", [folder, *sets, *design]).config)
    study, random = _create(parse(_Keys, config), config), np.random.default_rng(0)
    for number, rounds in enumerate([4, 4, 4, 4, 2]):
        replies = {k: q.choices[number % 2] if q.choices else "" for k, q in study.survey.items()}
        cookie = study.enrol(replies)
        study.finish_tutorial(study.position(cookie).reader)
        for _ in range(rounds):
            position = study.position(cookie)
            study.show(position.token)
            study.answer(position.reader, position.token, str(random.choice(["left", "right"])))
    main(["study", folder, "action=analyse"])


def write_files():
    write_domain("source", "vdm", 10)
    write_domain("target", "cbis", 20)
    for name in RUNS:
        stop_midway(name)
    for name in OTHER_RUNS:
        main(train_command(MADE_IN, name))
    best = f"checkpoint={MADE_IN / 'finished/checkpoints/best.ckpt'}"
    main(["export", best, "what=translator", f"output_dir={MADE_IN / 'exported'}"])
    trial = "task=label classifier=test_resnet pretrained=false seeds=[0] steps=2 batch_size=4"
    classes = ["positive=[malignant]", "negative=[benign]"]
    keys = [f"downstream.{each}" for each in (*trial.split(), *classes)]
    main(["downstream", best, *keys, f"output_dir={MADE_IN / 'downstream'}", *places(MADE_IN)])
    translate_half()
    hold_study()


def pack(file):
    """Most of a tiny SynDiff's checkpoint is the names and padding of its thousand tensors."""
    file.with_name(f"{file.name}.gz").write_bytes(gzip.compress(file.read_bytes(), mtime=0))
    file.unlink()


def means(folder):
    return {file.name: np.mean(Image.open(file)) / 65535 for file in sorted(folder.rglob("*.png"))}


def carry_on():
    """What the release gives from the files, and where it takes the unfinished ones."""
    files = [f"{name}/checkpoints/last.ckpt" for name in RUNS if name != "progan"]
    files += ["finished/checkpoints/best.ckpt", "exported/translator.pt"]
    expected = {"outputs": {file: probe(MADE_IN / file) for file in files}, "losses": {}}
    gan, samples = MADE_IN / "progan/checkpoints/last.ckpt", MADE_IN / "drawn"
    main(["sample", f"checkpoint={gan}", "count=3", f"output_dir={samples}"])
    for name in RUNS:
        main(train_command(MADE_IN, name))
        expected["losses"][name] = last_losses(MADE_IN / name)
    main(translate_command(MADE_IN))
    return expected | {"samples": means(samples), "translation": means(MADE_IN / "translation")}


if __name__ == "__main__":
    MADE_IN.mkdir()
    with chdir(MADE_IN):  # A run records its default folders, which are relative.
        write_files()
    shutil.copytree(MADE_IN, STORED, ignore=LEFT_OUT)
    pack(STORED / "syndiff/checkpoints/last.ckpt")
    (STORED / "expected.json").write_text(json.dumps(carry_on(), indent=1) + "\n")
    shutil.rmtree(MADE_IN)
