from dataclasses import replace

import pytest
import timm
import torch
from cases import keys, record

from mammostyle.errors import UserError
from mammostyle.evaluation.downstream.classifier import load_classifier
from mammostyle.evaluation.downstream.settings import Schedule
from mammostyle.evaluation.downstream.task import choose_classes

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


@pytest.mark.parametrize(
    ("changes", "schedule"),
    [
        ({}, None),
        ({"classifier": "resnet50", "share": 0.3}, None),
        ({"steps": 40}, Schedule((0, 1, 2, 3, 4), 40, 32, 5e-4)),
        ({"seeds": [7]}, Schedule([7], 1000, 32, 5e-4)),
        ({"pretrained": False}, Schedule()),
        ({"method": "finetune"}, Schedule()),
    ],
)
def test_a_command_that_speaks_of_training_still_fine_tunes(changes, schedule):
    assert keys(**changes).schedule == schedule
