import os
import subprocess
import sys

import pytest
import torch
from runs import checkpoint

import mammostyle
from mammostyle.models.cyclegan.networks import ResnetGenerator


@pytest.mark.parametrize(
    ("direction", "name"), [("forward", "to_target"), ("backward", "to_source")]
)
def test_a_translator_is_the_stored_generator_on_the_unit_range(run, direction, name):
    stored = checkpoint(run, "best")
    settings = stored["mammostyle"]["config"]["model"]
    generator = ResnetGenerator(1, settings["width"], settings["blocks"])
    weights = stored["state_dict"].items()
    generator.load_state_dict({k.removeprefix(f"{name}."): v for k, v in weights if name in k})
    images = torch.rand(3, 1, 32, 32)
    translator = mammostyle.load_translator(run / "checkpoints/best.ckpt", direction=direction)
    torch.testing.assert_close(translator(images), (generator(2 * images - 1) + 1) / 2)


def test_a_translator_keeps_any_size_and_refuses_other_ranges(run):
    translator = mammostyle.load_translator(str(run / "checkpoints/last.ckpt"))
    assert translator(torch.rand(1, 1, 37, 50)).shape == (1, 1, 37, 50)
    with pytest.raises(mammostyle.UserError, match="from 0 to 255"):
        translator(torch.linspace(0, 255, 1024).view(1, 1, 32, 32))


def test_a_checkpoint_names_nobody(run):
    content = (run / "checkpoints/last.ckpt").read_bytes()
    assert b"P_0000" not in content
    assert set(checkpoint(run)["mammostyle"]["split"]["members"]["target"].values()) == {
        "train",
        "validation",
        "test",
    }


class MakesFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_pickled_code_is_not_run(tmp_path):
    torch.save({"mammostyle": MakesFolder(tmp_path / "ran")}, tmp_path / "bad.ckpt")
    with pytest.raises(mammostyle.UserError, match="pickled objects"):
        mammostyle.load_translator(tmp_path / "bad.ckpt")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("kept", [0, 10, 5000])
def test_a_truncated_checkpoint_gets_a_message(run, tmp_path, kept):
    (tmp_path / "cut.ckpt").write_bytes((run / "checkpoints/best.ckpt").read_bytes()[:kept])
    with pytest.raises(mammostyle.UserError, match="damaged"):
        mammostyle.load_translator(tmp_path / "cut.ckpt")


def test_a_checkpoint_with_tensors_missing_gets_a_message(run, tmp_path):
    stored = checkpoint(run)
    del stored["state_dict"]["to_target.model.1.bias"]
    torch.save(stored, tmp_path / "slim.ckpt")
    with pytest.raises(mammostyle.UserError, match=r"to_target\.model\.1\.bias"):
        mammostyle.load_translator(tmp_path / "slim.ckpt")


def test_a_newer_format_is_refused(run, tmp_path):
    stored = checkpoint(run)
    stored["mammostyle"]["format"] += 1
    torch.save(stored, tmp_path / "new.ckpt")
    with pytest.raises(mammostyle.UserError, match="Upgrade"):
        mammostyle.load_translator(tmp_path / "new.ckpt")


def test_reading_an_image_does_not_import_torch():
    script = "import sys, mammostyle; mammostyle.read_mammogram; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
