import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

import pytest
from readers import Reader, numbered_study, save_set
from runs import refusal

from mammostyle.cli.main import main
from mammostyle.study.server import listen

pytestmark = pytest.mark.slow


@contextmanager
def command(*arguments):
    line = [sys.executable, "-m", "mammostyle", "study", *arguments]
    # A shell's background jobs ignore SIGINT, and their children would inherit that.
    former = signal.signal(signal.SIGINT, signal.default_int_handler)
    process = subprocess.Popen(line, stdout=subprocess.PIPE, text=True)
    signal.signal(signal.SIGINT, former)
    with process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.kill()


def test_one_command_serves_a_study_that_outlives_a_killed_server(tmp_path, capsys):
    real = save_set(tmp_path / "Zürich (2021)", range(3))
    synthetic = save_set(tmp_path / "samples", range(3, 6))
    output = f"output_dir={tmp_path / 'my study'}"
    design = [f"real.root={real}", f"synthetic.root={synthetic}", "rounds=3", "workers=1"]
    design += ["images.height=160", "images.width=128"]
    with command(*design, output, "port=0") as (process, url), Reader(url) as reader:
        assert urlsplit(url).hostname == "127.0.0.1"
        first = reader.begin()
        reader.look(first)
        second = reader.pick(first, "left")
        pair = reader.get(second["pair"]).content
        process.kill()
        process.wait()
        with command(output, f"port={urlsplit(url).port}") as (process, again):
            assert again == url
            assert reader.get("page").json() == second
            assert reader.get(second["pair"]).content == pair
            reader.pick(second, "left")
            main(["study", output, "action=analyse"])
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 130
    assert "left image was chosen in 100%" in capsys.readouterr().out
    assert len((tmp_path / "my study/results/answers.csv").read_text().splitlines()) == 1 + 2
    assert "cannot change to rounds=2 (it has 3)" in refusal("study", output, "rounds=2", "port=0")


@pytest.mark.parametrize(
    ("slip", "advice"),
    [
        ("rounds=3", "set rounds=2"),
        ("rounds=0", "rounds=0"),
        ("max_images=1", "below rounds=10"),
        ("real=A", "real.root=A"),
        ("real.root=null", "real.root is not set"),
        ("real.mask=none", "images.mask=none"),
        ("output_dir=A/study", "lies inside real.root"),
        ("action=analyse", "holds no study.sqlite"),
        ("survey_file=my survey (1).yaml", "lists a choice twice"),
        ("survey_file=A/0.png", "cannot be read as UTF-8 YAML"),
    ],
)
def test_a_slip_gets_its_correction_and_writes_nothing(slip, advice, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_set(tmp_path / "A", range(2))
    save_set(tmp_path / "B", range(2, 4))
    (tmp_path / "my survey (1).yaml").write_text("a: {question: Why, choices: [No, No]}")
    before = sorted(tmp_path.rglob("*.*"))
    assert advice in refusal("study", "real.root=A", "synthetic.root=B", "port=0", slip)
    assert sorted(tmp_path.rglob("*.*")) == before


def test_a_study_that_cannot_be_served_says_why(tmp_path):
    study = numbered_study(tmp_path)
    line = ["study", f"output_dir={tmp_path}", "port=0"]
    assert "nobody has answered" in refusal(*line, "action=analyse")
    with listen("127.0.0.1", 0) as taken:
        assert "port=0 finds one" in refusal(*line, f"port={taken.getsockname()[1]}")
    study.image(3).unlink()
    assert "1 of the study's images are missing" in refusal(*line)
    with closing(sqlite3.connect(tmp_path / "study.sqlite")) as sql:
        sql.execute("PRAGMA user_version = 2")
    assert "has format 2" in refusal(*line)
    (tmp_path / "study.sqlite").write_text("Not a database, though named like one.")
    assert "Restore a copy" in refusal(*line)
