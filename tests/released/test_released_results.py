"""The release's results, translations and studies open, and say what they said."""

import hmac
import json
import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from pinned import MADE_IN, STORED, translate_command
from runs import scores

from mammostyle import UserError, load_translator, read_mammogram, translate_image
from mammostyle.cli.main import main
from mammostyle.datasets.domains import read_domain
from mammostyle.digest import digest
from mammostyle.evaluation.downstream.results import DownstreamResults
from mammostyle.evaluation.results import Results
from mammostyle.report.downstream import write_table
from mammostyle.report.page import write_report
from mammostyle.settings import parse
from mammostyle.workflows.ranking import Job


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


def test_an_interrupted_translation_ends_as_a_new_one_does(root, expected):
    """What the release had finished kept its source's range and background, so it is redone."""
    folder, fresh = root / "translation", root / "fresh"
    move_source(folder / "translation.json", root / "source")
    command = [*translate_command(root), f"target.root={root / 'target'}"]
    main(command)
    main([*command, f"output_dir={fresh}"])
    files = pd.read_csv(folder / "labels.csv").file
    assert set(files) == set(expected["translation"])
    for file in (*files, "labels.csv", "translation.json"):
        assert (folder / file).read_bytes() == (fresh / file).read_bytes()


def test_a_checkpoint_finds_its_targets_range_where_its_run_left_it(root):
    best = root / "finished/checkpoints/best.ckpt"
    content = torch.load(best, weights_only=True)
    content["mammostyle"]["config"]["target"]["root"] = str(root / "target")
    torch.save(content, best)
    images = [read_mammogram(file).pixels for file in (root / "target").rglob("*.png")]
    found = load_translator(best).target_range
    brightest = np.median([np.percentile(each[each > 0.1], 99.5) for each in images])
    assert found.low + 0.9 * (found.high - found.low) == pytest.approx(brightest, abs=0.02)


def test_a_fault_that_the_release_did_not_record_is_found_on_the_image(root, monkeypatch):
    image = min((root / "source").rglob("*.png"))
    assert translate_image(root / "finished", image, spacing_mm=1.875).any()
    monkeypatch.setattr(
        "mammostyle.models.residual.module.ResidualTranslator.translate", lambda _, x, *rest: -x
    )
    with pytest.raises(UserError, match="inverts"):
        translate_image(root / "finished", image, spacing_mm=1.875)


def test_a_study_gives_the_same_analysis(root):
    shutil.rmtree(root / "study/results")
    main(["study", f"output_dir={root / 'study'}", "action=analyse"])
    for name in ("answers", "readers", "groups"):
        then, now = (pd.read_csv(each / f"study/results/{name}.csv") for each in (STORED, root))
        pd.testing.assert_frame_equal(now[then.columns], then)
