import json
from dataclasses import replace

import pandas as pd
import pytest
from runs import TINY_DATA, refusal
from scipy.stats import mannwhitneyu

from mammostyle.cli.main import main
from mammostyle.workflows import downstream

pytestmark = pytest.mark.slow

ARMS = ["source_only", "intensity_augmented", "histogram_matched", "translated", "target"]
TINY = [
    "downstream.classifier=test_resnet",
    "downstream.pretrained=false",
    "downstream.seeds=[3]",
    "downstream.steps=2",
    "downstream.batch_size=4",
    "downstream.per_image=4",
    "trainer.accelerator=cpu",
    "workers=1",
]


def arguments(run, folder, *overrides):
    checkpoint = run / "checkpoints" / "last.ckpt"
    return ["downstream", f"checkpoint={checkpoint}", f"output_dir={folder}", *TINY, *overrides]


def trial(run, folder, *overrides):
    main(arguments(run, folder, *overrides))
    saved = json.loads((folder / "downstream.json").read_text(), parse_constant=pytest.fail)
    return saved, pd.read_csv(folder / "predictions.csv")


def change_domains(monkeypatch, change):
    original = downstream.open_run_domains

    def changed(config, trained):
        domains = original(config, trained)
        change(domains)
        return domains

    monkeypatch.setattr(downstream, "open_run_domains", changed)


@pytest.fixture(scope="module")
def finished(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("downstream")
    return folder, *trial(run, folder)


def test_the_saved_aucs_follow_from_the_saved_predictions(finished):
    folder, saved, cases = finished
    table = pd.read_csv(folder / "downstream.csv", index_col="arm")
    assert list(saved["arms"]) == list(table.index) == ARMS
    for arm in ARMS:
        marked, normal = (cases[f"{arm}_seed_3"][cases.positive == kind] for kind in (1, 0))
        auc = pytest.approx(mannwhitneyu(marked, normal).statistic / len(marked) / len(normal))
        assert saved["arms"][arm]["auc"] == {"value": auc, "low": None, "high": None}
        assert table.auc[arm] == auc
    assert (saved["format"], saved["settings"]["task"]) == (1, "lesion")
    assert table.phantom.all()
    assert (folder / "downstream.png").read_bytes().startswith(b"\x89PNG")


def test_only_the_ceiling_depends_on_the_targets_training_labels(
    run, finished, tmp_path, monkeypatch
):
    def forget(domains):
        records = domains["target"]["train"]
        records[::2] = [replace(each, masks=(), boxes=(), label=None) for each in records[::2]]

    change_domains(monkeypatch, forget)
    before, after = finished[2], trial(run, tmp_path)[1]
    assert [name for name in before if not before[name].equals(after[name])] == ["target_seed_3"]


def test_a_person_in_training_and_test_stops_the_trial(run, tmp_path, monkeypatch):
    change_domains(monkeypatch, lambda d: d["target"]["test"].append(d["source"]["validation"][0]))
    assert "A leak: 1 test image" in refusal(*arguments(run, tmp_path))


def test_the_label_task_backward_with_a_translator_of_unknown_training(
    run, cache, tmp_path, monkeypatch, capsys
):
    def label(domains):
        for records in (part for parts in domains.values() for part in parts.values()):
            records[:] = [replace(each, label=each.view) for each in records]

    read = downstream.read_checkpoint
    monkeypatch.setattr(
        downstream, "read_checkpoint", lambda *given: replace(read(*given), provenance=None)
    )
    change_domains(monkeypatch, label)
    task = ["downstream.task=label", "downstream.positive=[MLO]", "downstream.negative=[CC]"]
    phantoms = [key for key in TINY_DATA if not key.startswith("metrics")]
    data = [*phantoms, f"cache_dir={cache}", "direction=backward"]
    saved, cases = trial(run, tmp_path, *task, *data)
    assert len(cases) == cases.file.nunique() == saved["settings"]["sets"]["test"]["images"]
    assert "a leak cannot be ruled out" in saved["warnings"][0]
    assert "PHANTOM RESULTS. cbis → vdm" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("slip", "advice"),
    [
        ("trainer.max_steps=5", "downstream.steps"),
        ("downstream.seeds=[1,1]", "repeats a seed"),
        ("downstream.batch_size=5", "downstream.batch_size=5"),
        ("downstream.classifier=resnet18.none", "not a model of timm"),
        ("downstream.weights=mine.pth", "contradicts"),
        ("downstream.positive=[malignant]", "downstream.task=label"),
    ],
)
def test_a_slip_is_refused_before_anything_is_written(run, tmp_path, slip, advice):
    assert advice in refusal(*arguments(run, tmp_path, slip))
    assert not list(tmp_path.iterdir())
