"""The release's results, translations and studies open, and say what they said."""

import hmac
import json
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from pinned import MADE_IN, STORED, translate_command
from runs import scores

from mammostyle.cli.main import main
from mammostyle.cli.ranking import Job
from mammostyle.datasets.domains import read_domain
from mammostyle.digest import digest
from mammostyle.evaluation.downstream.results import DownstreamResults
from mammostyle.evaluation.results import Results
from mammostyle.report.downstream import write_table
from mammostyle.report.page import write_report
from mammostyle.settings import parse


def stored(file):
    return json.loads((STORED / file).read_text())


def test_an_evaluation_opens_and_gives_a_report(tmp_path):
    results, analysis = Results.load(STORED / "finished"), stored("finished/analysis.json")
    ssim = scores(STORED / "finished")["arms"]["translated"]["ssim"]["value"]
    assert results.scorecard.arms["translated"]["ssim"].value == ssim
    assert results.per_image.ssim.mean() == pytest.approx(ssim)
    assert len(results.pictures) == len(analysis["examples"]) > 0
    for topic, finding in analysis["verdict"].items():
        assert results.analysis.verdict[topic].outcome == finding["outcome"]
    write_report(results, tmp_path / "report.html")
    assert analysis["verdict"]["lesions"]["summary"] in (tmp_path / "report.html").read_text()


def test_compare_tabulates_the_stored_scores(tmp_path):
    main(["compare", f"runs={STORED / 'finished'}", f"output_dir={tmp_path}"])
    table = pd.read_csv(tmp_path / "comparison.csv").query("model == 'residual'")
    arm = scores(STORED / "finished")["arms"]["translated"]
    for name in ("fd_texture", "ssim"):
        assert list(table["mean"][table.score == name]) == [pytest.approx(arm[name]["value"])]


def test_a_sweeps_jobs_open_with_their_objectives():
    objectives = {name: stored(f"sweep/{name}/validation.json")["objective"] for name in "01"}
    assert {job.name: job.objective for job in Job.load_all(STORED / "sweep")} == objectives


def test_a_downstream_trial_gives_its_table_again(tmp_path):
    results = parse(DownstreamResults, stored("downstream/downstream.json"))
    write_table(results, tmp_path / "downstream.csv")
    then, now = (pd.read_csv(each / "downstream.csv") for each in (STORED / "downstream", tmp_path))
    pd.testing.assert_frame_equal(now[then.columns], then)


def test_a_translations_table_opens_as_a_domain():
    records = read_domain("folder", STORED / "translation").records
    assert [(each.person, each.view, each.label, each.spacing_mm) for each in records] == [
        (person, view, label, 1.875)
        for person in ("P10", "P11")
        for view, label in (("CC", "benign"), ("MLO", "malignant"))
    ]


def move_source(settings_file, source):
    """Make it what the release would have written with its source there, which it hashes."""

    def token(root):
        return hmac.new(b"", digest("folder", str(root), {}).encode(), "sha256").hexdigest()[:32]

    text = settings_file.read_text()
    assert token(MADE_IN / "source") in text
    settings_file.write_text(text.replace(token(MADE_IN / "source"), token(source.resolve())))


def test_an_interrupted_translation_ends_as_the_release_ended_it(root, expected, capsys):
    folder = root / "translation"
    move_source(folder / "translation.json", root / "source")
    main(translate_command(root))
    assert "(6 of them earlier)" in capsys.readouterr().out
    files = pd.read_csv(folder / "labels.csv").file
    means = {file: np.mean(Image.open(folder / file)) / 65535 for file in files}
    assert means == pytest.approx(expected["translation"], rel=1e-3)


def test_a_study_gives_the_same_analysis(root):
    shutil.rmtree(root / "study/results")
    main(["study", f"output_dir={root / 'study'}", "action=analyse"])
    for name in ("answers", "readers", "groups"):
        then, now = (pd.read_csv(each / f"study/results/{name}.csv") for each in (STORED, root))
        pd.testing.assert_frame_equal(now[then.columns], then)
