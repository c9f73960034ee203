import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from runs import TINY_DATA, refusal, settings_of, train
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

import mammostyle as ms
from mammostyle.cli.main import main
from mammostyle.datasets.domains import read_domain
from mammostyle.evaluation.downstream.restyling import translated
from mammostyle.imaging.prepare import prepare
from mammostyle.patches.labelled import Cutting, labelled_patches
from mammostyle.workflows import trial_plan

pytestmark = pytest.mark.slow

ARMS = [
    *("source_only", "intensity_augmented", "wide_augmented", "histogram_matched"),
    *("translated", "harmonised", "adabn", "target"),
]
TINY = [
    "downstream.classifier=test_resnet",
    "downstream.pretrained=false",
    "downstream.size=32",
    "downstream.per_image=4",
    "trainer.accelerator=cpu",
    "workers=1",
]
TUNED = ["downstream.seeds=[3]", "downstream.steps=2", "downstream.batch_size=4"]
PROBE = "downstream.method=probe"
LABELS = {"downstream.positive": ["bright"], "downstream.negative": ["dim"], "workers": 1}


@pytest.fixture(autouse=True)
def no_plot(request, monkeypatch):
    if "finished" not in request.fixturenames:
        monkeypatch.setattr("mammostyle.report.downstream.write_plot", lambda *_: None)


def arguments(checkpoint, folder, *overrides):
    return ["downstream", f"checkpoint={checkpoint}", f"output_dir={folder}", *TINY, *overrides]


def trial(checkpoint, folder, *overrides):
    main(arguments(checkpoint, folder, *overrides))
    saved = json.loads((folder / "downstream.json").read_text(), parse_constant=pytest.fail)
    return saved, pd.read_csv(folder / "predictions.csv")


def change_domains(monkeypatch, change):
    original = trial_plan.open_run_domains

    def changed(config, trained):
        domains = original(config, trained)
        change(domains)
        return domains

    monkeypatch.setattr(trial_plan, "open_run_domains", changed)


@pytest.fixture(scope="module")
def finished(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("downstream")
    return folder, *trial(run, folder, *TUNED)


@pytest.fixture(scope="module")
def sites(tmp_path_factory, cache):
    """Two sites of 24 people, of which `b` is darker and grainier, and the physical run to `b`."""
    folder, random = tmp_path_factory.mktemp("sites"), np.random.default_rng(0)
    rows, columns = np.mgrid[:128, :96]
    breast = (rows - 64) ** 2 / 60**2 + columns**2 / 85**2 < 1
    for name, gain, grain in (("a", 1, 0.02), ("b", 0.6, 0.03)):
        (folder / name).mkdir()
        table = []
        for person in range(24):
            pixels = 0.55 - columns / 500 + random.normal(0, grain, breast.shape)
            pixels[60:66, 30:36] += 0.1 + 0.2 * (person % 2)
            image = np.rint(255 * gain * pixels.clip(0, 1) * breast).astype(np.uint8)
            Image.fromarray(image).save(folder / name / f"{person}.png")
            label = ("dim", "bright")[person % 2]
            table.append((f"{person}.png", f"{name}-{person}", label, 0.5, "[[30, 60, 6, 6]]"))
        heading = ["file", "person", "label", "spacing", "boxes"]
        pd.DataFrame(table, columns=heading).to_csv(folder / name / "labels.csv", index=False)
    roots = ["task=folders", f"source.root={folder / 'a'}", f"target.root={folder / 'b'}"]
    train(folder / "run", cache, *roots, "model=physical", "test=false")
    return folder


def test_the_saved_measures_follow_from_the_saved_predictions(finished):
    folder, saved, cases = finished
    table = pd.read_csv(folder / "downstream.csv", index_col="arm")
    assert list(saved["arms"]) == list(table.index) == ARMS
    for arm in ARMS:
        scores = cases[f"{arm}_seed_3"]
        auc = pytest.approx(roc_auc_score(cases.positive, scores))
        assert saved["arms"][arm]["auc"] == {"value": auc, "low": None, "high": None}
        assert table.auc[arm] == auc
        accuracy = balanced_accuracy_score(cases.positive, scores > 0)
        assert table.balanced_accuracy[arm] == pytest.approx(accuracy)
    settings = saved["settings"]
    assert (saved["format"], settings["task"], settings["method"]) == (2, "lesion", "finetune")
    assert table.phantom.all()
    assert (folder / "downstream.png").read_bytes().startswith(b"\x89PNG")
    assert "<h1>The data cannot tell" in (folder / "downstream.html").read_text(encoding="utf-8")


def test_no_remedy_learns_from_the_targets_annotations(run, finished, tmp_path, monkeypatch):
    def forget(domains):
        records = domains["target"]["train"]
        records[::2] = [replace(each, masks=(), boxes=(), label=None) for each in records[::2]]

    change_domains(monkeypatch, forget)
    before, after = finished[2], trial(run, tmp_path, *TUNED)[1]
    changed = [name for name in before.filter(like="seed") if not before[name].equals(after[name])]
    # AdaBN sees other people's patches as the classifier would meet them, without their classes.
    assert changed == ["adabn_seed_3", "target_seed_3"]


def test_a_network_is_tested_only_on_people_whom_it_has_not_seen(run, finished, tmp_path):
    plan = trial_plan.plan_trial(settings_of(*arguments(run, tmp_path, PROBE)))
    (fold,) = plan.folds
    assert {record.person for record in fold.test} == set(finished[2].person)


def test_a_translator_of_unknown_training_keeps_to_the_test_split(run, cache, finished, tmp_path):
    main(["export", f"checkpoint={run}", "what=translator", f"output_dir={tmp_path}"])
    data = [f"cache_dir={cache}", *(key for key in TINY_DATA if not key.startswith("metrics"))]
    plan = trial_plan.plan_trial(settings_of(*arguments(tmp_path, tmp_path / "o", PROBE, *data)))
    (fold,) = plan.folds
    assert {record.person for record in fold.test} == set(finished[2].person)
    assert "a leak cannot be ruled out" in plan.warnings[0]


def test_a_test_persons_image_in_the_source_is_left_out(run, tmp_path, monkeypatch):
    change_domains(monkeypatch, lambda d: d["source"]["train"].append(d["target"]["test"][0]))
    plan = trial_plan.plan_trial(settings_of(*arguments(run, tmp_path, *TUNED)))
    assert set(plan.source) - set(plan.folds[0].source) == {plan.folds[0].test[0]}
    assert plan.warnings[-1].startswith("1 image(s) of source.root are of people in target.root")


def test_a_run_and_a_profile_are_tested_on_everybody(sites, tmp_path):
    ms.profile(source=sites / "b", output_dir=tmp_path / "site b", workers=1)
    both = f"[{sites / 'run'},{tmp_path / 'site b'}]"
    saved, cases = trial(both, tmp_path / "trial", PROBE, "downstream.per_image=2")
    named = [arm for arm in saved["arms"] if arm.startswith(("translated", "harmonised"))]
    assert named == ["translated_run", "translated_site b", "harmonised_run", "harmonised_site b"]
    assert (cases.person.nunique(), saved["settings"]["folds"]) == (24, 2)
    assert all(saved["arms"][arm]["gain"]["low"] is not None for arm in named)
    assert sum("a leak cannot be ruled out" in each for each in saved["warnings"]) == 1


def test_the_label_task_backward(sites, tmp_path, capsys):
    task = ["downstream.task=label", "downstream.positive=[bright]", "downstream.negative=[dim]"]
    few = "downstream.per_image=2"
    saved, cases = trial(sites / "run", tmp_path, PROBE, *task, few, "direction=backward")
    assert len(cases) == cases.file.nunique() == saved["settings"]["sets"]["test"]["images"] == 24
    assert cases.person.str.startswith("a-").all()
    assert "b → a: the image's label" in capsys.readouterr().out


def test_an_arm_is_cut_from_the_files_that_translate_writes(sites, tmp_path):
    source = shutil.copytree(sites / "a", tmp_path / "a", ignore=shutil.ignore_patterns("??.png"))
    written = ms.translate(checkpoint=sites / "run", source=source, output_dir=tmp_path / "t")
    trained = ms.load_translator(sites / "run")
    cutting = Cutting(trained.image_settings, 2, 4, context=2, side=16, workers=1)
    patches = labelled_patches(read_domain("folder", source).records, None, cutting)[0]
    assert len(patches) == 4
    for before, after in zip(patches, *translated(patches, trained, cutting), strict=True):
        image = prepare(written.folder / before.record.file, cutting.preprocessing)
        assert after.pixels == pytest.approx(cutting.pixels(image, before.window), abs=100)
        assert after.pixels != pytest.approx(before.pixels, abs=100)


@pytest.mark.parametrize("threshold", [None, 0.68])
def test_harmonising_rescues_a_frozen_model(sites, tmp_path, threshold):
    def predict(image):
        assert (image.shape, image.dtype) == ((128, 96), np.float32)
        return torch.tensor(image[60:66, 30:36].mean())

    overrides = LABELS | {"downstream.threshold": threshold}
    result = ms.downstream(
        checkpoint=sites / "run", predict=predict, output_dir=tmp_path, overrides=overrides
    )
    scores = result.scores.set_index("arm")
    assert scores.auc.to_dict() == {"source_only": 1, "harmonised": 1}
    assert scores.sensitivity["source_only"] == 0
    assert scores.balanced_accuracy["harmonised"] > 0.9
    assert str(result).startswith("Use harmonisation")


@pytest.mark.parametrize("answer", [np.nan, [0.2, 0.8], "benign"])
def test_a_model_that_gives_no_number_is_refused(sites, tmp_path, answer):
    with pytest.raises(ms.UserError, match=r"\.png\. It must return one finite number"):
        ms.downstream(
            checkpoint=sites / "run",
            predict=lambda _: answer,
            output_dir=tmp_path,
            overrides=LABELS,
        )


@pytest.mark.parametrize(
    ("slip", "advice"),
    [
        ("trainer.max_steps=5", "downstream.steps"),
        ("downstream.seeds=[1,1]", "repeats a seed"),
        ("downstream.batch_size=5", "downstream.batch_size=5"),
        ("downstream.classifier=resnet18.none", "not a model of timm"),
        ("downstream.weights=mine.pth", "contradicts"),
        ("downstream.positive=[malignant]", "downstream.task=label"),
        ("downstream.threshold=0.5", "predict="),
        (PROBE, "is for fine-tuning"),
    ],
)
def test_a_slip_is_refused_before_anything_is_written(run, tmp_path, slip, advice):
    assert advice in refusal(*arguments(run, tmp_path, *TUNED, slip))
    assert not list(tmp_path.iterdir())
