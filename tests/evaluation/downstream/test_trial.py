from dataclasses import replace

import numpy as np
import pytest
import torch
from cases import site
from sklearn.linear_model import Ridge
from torch import nn

from mammostyle.evaluation.downstream import augmentation, trial
from mammostyle.evaluation.downstream.finetuning import FineTuning
from mammostyle.evaluation.downstream.learner import Training, adapted, outputs, rebased
from mammostyle.evaluation.downstream.measures import measure
from mammostyle.evaluation.downstream.probe import Encoder, Probe, fit_head
from mammostyle.evaluation.downstream.restyling import restyled, translated
from mammostyle.evaluation.downstream.results import summarise
from mammostyle.evaluation.downstream.settings import Schedule
from mammostyle.imaging.prepare import Preprocessing
from mammostyle.inference.trained import TrainedTranslator
from mammostyle.patches.labelled import Cutting
from mammostyle.translator import identity

SHIFT = 3000


def probe(source):
    network = nn.Sequential(nn.BatchNorm2d(1), nn.Flatten())
    return Probe(Encoder(network).rebased(source.patches), 0.5)


def linear(seed):
    torch.manual_seed(seed)
    layers = nn.Flatten(), nn.BatchNorm1d(64), nn.Dropout(0.1), nn.Linear(64, 1), nn.Flatten(0)
    return nn.Sequential(*layers)


def shifted(cases, by):
    return restyled(cases.patches, lambda images, seeds: images + by / 65535)


def test_a_brighter_scanner_spoils_the_operating_point_and_not_the_auc():
    source, test, others = (site(n, 1000, 32_000 + SHIFT * (n != "a")) for n in "abc")
    copies = {"identity": [restyled(source.patches, identity)]}
    harmonised = {"harmonised": shifted(test, -SHIFT)}
    fold = trial.Round(probe(source), source, test, copies, harmonised, others.patches)
    calls = trial.run_arms([fold], test)
    arms, advice = summarise(calls, test.truth)
    assert calls["identity"].margins == pytest.approx(calls["source_only"].margins, abs=1e-3)
    untreated = arms["source_only"]
    assert untreated.auc.value > 0.95
    assert untreated.at_threshold["specificity"].value < 0.1
    assert untreated.at_threshold["calibration"].low > 0.3
    assert arms["harmonised"].at_threshold["balanced_accuracy"].value > 0.9
    assert (advice.outcome, advice.remedy) == ("use", "harmonised")


def test_adabn_takes_the_statistics_of_other_people_of_the_target():
    def dimmed(cases):
        return replace(cases, patches=restyled(cases.patches, lambda images, seeds: images / 2))

    source, test, others = site("a", 1000), dimmed(site("b", 1000)), dimmed(site("c", 1000))
    predict = probe(source)(Training(source))
    for patches, accuracy in (((), 0.5), (source.patches, 0.5), (others.patches, 0.97)):
        calls = predict(test, patches).margins[0] > 0
        assert np.mean(calls == test.truth.positive) == pytest.approx(accuracy, abs=0.06)


def test_the_head_is_scikit_learns_ridge_with_the_classes_weighted_equally():
    positive = np.arange(40) < 10
    features = np.random.default_rng(0).normal(5 + positive[:, None], size=(2, 40, 6)).astype("f4")
    slopes, intercept = fit_head(features, positive, np.array([0.75, 0.25]))
    weights = np.outer([0.75, 0.25], np.where(positive, 1 / 20, 1 / 60)).ravel()
    peer = Ridge(features[0].var(axis=0).mean())
    peer.fit(features.reshape(80, 6), np.tile(positive - 0.5, 2), weights)
    assert [*slopes, intercept] == pytest.approx([*peer.coef_, peer.intercept_], abs=1e-5)


def test_rebasing_keeps_the_features_and_makes_adabn_to_the_source_idle():
    torch.manual_seed(0)
    layers = (nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Conv2d(4, 4, 3))
    network, patches = nn.Sequential(*layers, nn.BatchNorm2d(4)), site("a", 1000).patches
    at_home = rebased(network, patches)
    before, after, idle, overwritten = (
        torch.stack(list(outputs(each, patches)))
        for each in (network, at_home, adapted(at_home, patches), adapted(network, patches))
    )
    assert torch.allclose(after, before, atol=1e-5)
    assert torch.allclose(idle, before, atol=0.02 * before.std())
    assert not torch.allclose(overwritten, before, atol=before.std())


def test_no_score_depends_on_the_class_of_its_own_patient():
    target = site("b", 300)
    own = np.array(target.truth.people) == target.truth.people[0]
    flipped = replace(target, truth=replace(target.truth, positive=target.truth.positive ^ own))
    before, after = (
        trial.ceiling(probe(target), trial.cross_validation(cases, cases), cases).margins[0]
        for cases in (target, flipped)
    )
    assert np.array_equal(before[own], after[own])
    assert not np.array_equal(before[~own], after[~own])


def test_the_error_of_training_is_the_spread_over_new_source_people():
    test = site("test", 400, people=100)
    learner, found = probe(test), []
    for draw in range(16):
        calls = learner(Training(site(str(draw), 400, people=30)))(test)
        found.append(measure(calls, test.truth)["sensitivity"].trained)
    spread = np.std([each.value for each in found], ddof=1)
    assert 0.7 < np.mean([each.standard_error for each in found]) / spread < 1.7


def test_each_patch_is_encoded_once():
    source, network, seen = site("a", 1000), nn.Sequential(nn.BatchNorm2d(1), nn.Flatten()), []
    network.register_forward_hook(lambda _, given, __: seen.append(len(given[0])))
    learner = Probe(Encoder(network), 0.5)
    for _ in range(2):
        learner(Training(source, [shifted(source, 500)]))(source)
    assert sum(seen) == 2 * len(source.patches)


def test_fine_tuning_gains_from_a_true_translation_and_nothing_from_the_identity():
    source, test = site("a", 4000), site("b", -4000)
    learner = FineTuning(linear, Schedule((0, 1), steps=15, batch_size=8, lr=0.05), share=1)
    plain, same, inverted = (
        learner(Training(source, [restyled(source.patches, each)] if each else []))(test)
        for each in (None, identity, lambda images, seeds: 1 - images)
    )
    assert np.array_equal(same.margins, plain.margins)
    assert not np.array_equal(*plain.margins)
    assert measure(plain, test.truth)["auc"].estimate.value < 0.05
    assert measure(inverted, test.truth)["auc"].estimate.value > 0.95


@pytest.mark.parametrize("change", [augmentation.intensity, augmentation.wide])
def test_arms_alter_the_same_share_of_the_same_batch_and_leave_air_alone(change):
    source, learner = site("a", 0), FineTuning(linear, Schedule(batch_size=400), 0.25)
    white = restyled(source.patches, lambda images, seeds: torch.ones_like(images))
    arms = Training(source), Training(source, [white]), Training(source, augmentation=change)
    plain, copied, jittered = (learner.batch(arm, 0, 0)[0].flatten(1) for arm in arms)
    altered = (copied != plain).any(dim=1)
    assert altered.float().mean() == pytest.approx(0.25, abs=0.05)
    assert torch.equal((jittered != plain).any(dim=1), altered)
    assert torch.equal(copied == 0, plain == 0)
    assert not jittered[plain == 0].any()


def test_every_variant_of_every_equalised_patch_has_its_own_noise():
    def noting(images, *, seeds, origins):
        drawn.extend(seeds)
        return images

    drawn, patches, settings = [], site("a", 0).patches, Preprocessing()
    for _ in range(2):
        translated(patches, TrainedTranslator(noting, settings), Cutting(settings, 2, 2), 2)
    assert len(set(drawn)) == 2 * len(patches)


def test_an_images_score_is_the_mean_of_its_patches():
    cases = site("a", 0, people=3, task="label").where(np.array([True, False, True]))
    assert cases.pool([1, 2, 3, 6, 10, 20, 10, 20]).tolist() == [3, 15]
    assert [case.record.file for case in cases.first] == ["a 0", "a 2"]
