from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
import yaml
from torch import nn

from mammostyle.config.composition import CONF
from mammostyle.datasets.record import Record
from mammostyle.datasets.splits import HashedSplit
from mammostyle.errors import UserError
from mammostyle.evaluation.downstream.arms import Arm, restyle, translated
from mammostyle.evaluation.downstream.classifier import load_classifier
from mammostyle.evaluation.downstream.leaks import check_unseen
from mammostyle.evaluation.downstream.results import ArmResult, DownstreamResults
from mammostyle.evaluation.downstream.settings import DownstreamSettings
from mammostyle.evaluation.downstream.task import choose_classes
from mammostyle.evaluation.downstream.trial import Cases, run_arms, summarise
from mammostyle.evaluation.scorecard import Score
from mammostyle.imaging.prepare import Preprocessing
from mammostyle.inference.trained import TrainedTranslator
from mammostyle.patches.labelled import LabelledPatch
from mammostyle.report.downstream import conclusion
from mammostyle.settings import parse
from mammostyle.translator import identity

DEFAULTS = yaml.safe_load((CONF / "downstream.yaml").read_text())["downstream"]


def keys(**changes):
    return parse(DownstreamSettings, DEFAULTS | changes, "downstream")


def record(name, **fields):
    return Record(Path(name), name, **{"fingerprint": f"pixels of {name}", "person": name} | fields)


def patches(site, contrast):
    """Noise, in which positive patches differ by `contrast`. The first column is air."""
    random, tissue = np.random.default_rng(0), np.tile(np.arange(8) > 0, (8, 1))
    made = []
    for index in range(48):
        pixels = random.normal(32_000 + contrast * (index % 2 - 0.5), 2000, (8, 8)) * tissue
        owner = record(f"{site} {index // 4}")
        made.append(LabelledPatch(owner, (index, 0), index % 2 == 1, pixels.astype("u2"), tissue))
    return made


def linear(seed):
    torch.manual_seed(seed)
    layers = nn.Flatten(), nn.BatchNorm1d(64), nn.Dropout(0.1), nn.Linear(64, 1), nn.Flatten(0)
    return nn.Sequential(*layers)


def test_a_true_translation_helps_and_the_identity_changes_nothing():
    source, cases = patches("source", 4000), Cases.of(patches("target", -4000), "lesion")
    arms = {
        "source_only": Arm(source),
        "identity": Arm(source, [restyle(source, identity)]),
        "translated": Arm(source, [restyle(source, lambda images, seeds: 1 - images)]),
    }
    settings = keys(seeds=[0, 1], steps=15, batch_size=8, lr=0.05, share=1)
    predictions = run_arms(arms, cases, linear, settings)
    assert np.array_equal(predictions["identity"], predictions["source_only"])
    assert not np.array_equal(*predictions["source_only"])
    results = summarise(predictions, cases)
    assert results["source_only"].auc.value < 0.05
    assert results["translated"].auc.value > 0.95
    assert conclusion(DownstreamResults({}, results, {}, [])).startswith("Translation helped")


def test_arms_alter_the_same_share_of_the_same_batch_and_leave_air_alone():
    source = patches("source", 0)
    white = restyle(source, lambda images, seeds: torch.ones_like(images))
    arms = Arm(source), Arm(source, [white]), Arm(source, jitter=True)
    plain, copied, jittered = (arm.batch(0, 0, 400, 0.25)[0].flatten(1) for arm in arms)
    altered = (copied != plain).any(dim=1)
    assert altered.float().mean() == pytest.approx(0.25, abs=0.05)
    assert torch.equal((jittered != plain).any(dim=1), altered)
    assert torch.equal(copied == 0, plain == 0)
    assert torch.equal(jittered == 0, plain == 0)


def test_every_variant_of_every_patch_has_its_own_noise():
    def noting(images, *, seeds, origins):
        drawn.extend(seeds)
        return images

    drawn = []
    for variant in (1, 2, 1):
        translated(patches("a", 0), TrainedTranslator(noting, Preprocessing()), variant)
    assert len(set(drawn)) == 2 * 48


def test_an_images_score_is_the_mean_of_its_patches():
    cases = Cases.of(patches("a", 0)[:6], "label")
    assert cases.pool([1, 2, 3, 6, 10, 20]).tolist() == [3, 15]
    assert [case.record.file for case in cases.first] == ["a 0", "a 1"]


@pytest.mark.parametrize(
    "leaked",
    [record("7.0"), record("x", twin="007"), record("y", fingerprint="pixels of 007")],
    ids=["person", "twin", "pixels"],
)
def test_a_leak_is_an_error(leaked):
    known = [record("007")]
    with pytest.raises(UserError, match="a classifier trains on"):
        check_unseen([leaked], known, None)
    for use in ("train", "validation"):
        split = HashedSplit.of({"source": {"test": known}, "target": {use: known}})
        with pytest.raises(UserError, match="the translator trained or validated on"):
            check_unseen([leaked], [], split)
    check_unseen([leaked], [record("8")], HashedSplit.of({"target": {"test": known}}))


def test_the_same_number_at_another_site_is_no_leak():
    ours, theirs = record("7", issuer="a"), record("7", issuer="b", fingerprint="other pixels")
    check_unseen([theirs], [ours], HashedSplit.of({"source": {"train": [ours]}}))
    with pytest.raises(UserError, match="a classifier trains on"):
        check_unseen([record("7", issuer="a", fingerprint="other pixels")], [ours], None)


def test_a_trial_without_patient_ids_concludes_nothing():
    arms = {
        "source_only": ArmResult(Score(0.6), [0.6, 0.6], 0, None),
        "translated": ArmResult(Score(0.9), [0.9, 0.9], 0, Score(0.3, 0.2, 0.4)),
    }
    assert conclusion(DownstreamResults({}, arms, {}, [])).startswith("Translation helped")
    doubted = conclusion(DownstreamResults({}, arms, {}, [], unidentified=3))
    assert doubted.startswith("Inconclusive: 3 images")
    assert "person_pattern" in doubted


GROUPS = {
    "films": [record("a", label="benign"), record("b", label="malignant"), record("c")],
    "scans": [record(f"d{n}", label=f"BI-RADS {n}") for n in (1, 3, 5)],
}
MAP = {"positive": ["Malignant", "bi-rads5"], "negative": ["benign", "BI-RADS 1"]}


def test_labels_get_only_the_classes_that_the_user_gives():
    classes = choose_classes(GROUPS, keys(**MAP, ignore=["BI-RADS 3"]))
    assert classes == {"benign": False, "malignant": True, "BI-RADS 1": False, "BI-RADS 5": True}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({}, r"films: benign \(1\), malignant \(1\), no label \(1\)"),
        (MAP, "no class: BI-RADS 3\\."),
        (MAP | {"ignore": ["benign"]}, "benign is in downstream.negative and downstream.ignore"),
        (
            MAP | {"positive": ["malignant"], "ignore": ["BI-RADS 3", "BI-RADS 5"]},
            r"(?s)scans have no label of downstream.positive.*BI-RADS 5 \(1\)",
        ),
        ({"task": "lesion"}, "films have none"),
    ],
)
def test_a_task_that_the_labels_cannot_serve_is_explained(changes, message):
    with pytest.raises(UserError, match=message):
        choose_classes(GROUPS, keys(**changes))


def test_a_file_fills_every_layer_but_the_last_or_is_refused(tmp_path):
    state, path = timm.create_model("test_resnet").state_dict(), tmp_path / "weights.pth"
    settings = keys(classifier="test_resnet", weights=path)
    torch.save(state, path)
    classifier = load_classifier(settings, 32)
    one, again, other = (classifier.build(seed).model for seed in (0, 0, 1))
    assert torch.equal(other.conv1[0].weight, state["conv1.0.weight"])
    assert torch.equal(one.fc.weight, again.fc.weight)
    assert not torch.equal(one.fc.weight, other.fc.weight)

    del state["bn1.weight"]
    torch.save(state, path)
    with pytest.raises(UserError, match=r"does not fit .* bn1\.weight"):
        load_classifier(settings, 32)
    with pytest.raises(UserError, match=r"missing or damaged.*downstream\.weights"):
        load_classifier(replace(settings, weights=tmp_path / "absent.pth"), 32)


def test_a_network_of_fixed_size_gets_that_size_and_refuses_another():
    settings = keys(classifier="test_vit3", pretrained=False)
    assert load_classifier(settings, 32).size == 160
    with pytest.raises(UserError, match=r"downstream\.size=160"):
        load_classifier(replace(settings, size=64), 32)
