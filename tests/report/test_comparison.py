import csv
import json
import re
from dataclasses import asdict

import pytest

from mammostyle.config.request import Request
from mammostyle.errors import UserError
from mammostyle.report.comparison.grouping import group_runs
from mammostyle.report.comparison.plot import style_against_content
from mammostyle.report.comparison.runs import find_runs
from mammostyle.report.comparison.writing import write_comparison
from mammostyle.report.saved_settings import flat_settings
from mammostyle.settings import assign, parse
from mammostyle.workflows.inputs import Inputs

REAL = {"phantom": False}


@pytest.fixture
def add(run, tmp_path):
    """Save a copy of the tiny run's scores, with other settings and values."""

    def scored(name, changes=None, *, outside=False, **values):
        card = json.loads((run / "scores.json").read_text())
        settings = card["settings"]
        if outside:
            for key in ("experiment", "step", "training", "direction", "split_seed", "real"):
                del settings[key]
            for role in ("source", "target"):
                del settings[role]["preprocessing"], settings[role]["where"]
                settings[role] |= {"layout": "folder", "name": role}
            settings |= {"model": {"name": "tool"}, "split": "given", "data_range": None}
            del card["arms"]["real"]
        for key, value in (changes or {}).items():
            assign(settings, key, value)
        for key, value in values.items():
            arm, _, score = key.rpartition("__")
            card["arms"][arm or "translated"][score] = {"value": value}
        (tmp_path / "runs" / name).mkdir(parents=True)
        (tmp_path / "runs" / name / "scores.json").write_text(json.dumps(card))

    return scored


@pytest.fixture
def groups(tmp_path):
    return lambda: group_runs(find_runs(tmp_path / "runs"))


@pytest.fixture
def markdown(groups, tmp_path):
    return lambda: re.sub(" +", " ", write_comparison(groups(), tmp_path / "out"))


def labels(comparison):
    return {variant.label: len(variant.runs) for variant in comparison.variants}


def as_the_paper(model, task):
    """The settings that `experiment=paper` saves."""
    config = Request.parse("train", ["experiment=paper", f"model={model}", f"task={task}"]).config
    data = {
        key: config["data"][key] for key in ("patches", "batch_size", "pairing", "augmentation")
    }
    steps = config["model"]["epochs"] * 1500
    settings = flat_settings(
        {
            "experiment": "paper",
            "step": steps,
            "metrics": config["metrics"],
            "training": {**data, "max_steps": steps, "ranks": 1, "selection": config["selection"]},
            **{
                side: {
                    "layout": config[side]["layout"],
                    "name": config[side]["layout"],
                    "patches": config["data"]["patches"]["test"],
                    "preprocessing": asdict(parse(Inputs, config).preprocessing(side)),
                }
                for side in ("source", "target")
            },
        }
    )
    encoders = {"inception": {"size": 299, "checksum": "abc"}}
    return settings | REAL | {"model": config["model"], "encoders": encoders}


def test_seeds_give_a_mean_and_a_sample_deviation(add, markdown, tmp_path):
    for seed, ssim, distance in [(0, 0.7, 10), (1, 0.8, 20), (2, 0.9, None)]:
        changes = {"seed": seed, "step": 10 * seed, "metrics.batch_size": 1 + seed}
        add(f"deep/{seed}", changes, ssim=ssim, fd_texture=distance, untranslated__fd_texture=50)
    text = markdown()
    assert "| vdm → cbis | 3 | 0.8000 ± 0.10 |" in text
    assert "| vdm → cbis | 50.00 | 15.00 ± 7.1, n=2 |" in text
    assert "PHANTOM" in text
    assert all(line.endswith("(phantoms)") for line in text.splitlines() if line.startswith("###"))
    with (tmp_path / "out/comparison.csv").open(encoding="utf-8") as file:
        row = next(row for row in csv.DictReader(file) if row["score"] == "ssim")
    assert [float(row[key]) for key in ("mean", "sd", "seeds")] == pytest.approx([0.8, 0.1, 3])
    assert r"vdm $\rightarrow$ cbis & 3 & 0.8000 $\pm$ 0.10 &" in (
        tmp_path / "out/comparison.tex"
    ).read_text(encoding="utf-8")


def test_other_model_or_training_settings_are_not_seeds(add, groups):
    add("a", {"model.width": 4, "training.max_steps": 6})
    add("b", {"model.width": 8, "training.max_steps": 6, "seed": 1})
    add("c", {"model.width": 8, "training.max_steps": 9, "seed": 2})
    (comparison,) = groups()
    assert labels(comparison) == {
        "cyclegan (model.width=4, training.max_steps=6)": 1,
        "cyclegan (model.width=8, training.max_steps=6)": 1,
        "cyclegan (model.width=8, training.max_steps=9)": 1,
    }


def test_a_judge_that_a_model_was_trained_against_is_named(add, markdown):
    add("fair", {"model.encoder": "resnet18"})
    assert "flatter" not in markdown()
    add("flattered", {"model.encoder": "texture"})
    assert markdown().count("so texture's scores flatter it") == 1


def test_tasks_and_filters_are_rows_of_one_table(add, groups):
    add("a")
    add("b", {"source.where": {"view": "CC"}, "source.sample": "1"})
    add("c", {"source.name": "cmmd", "source.sample": "2", "source.preprocessing.mask": "none"})
    (comparison,) = groups()
    assert comparison.tasks == ["cmmd → cbis", "vdm (view=CC) → cbis", "vdm → cbis"]


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("metrics.normalise_outputs", True),
        ("source.preprocessing.equalise", False),
        ("target.patches", 99),
        ("split", "validation"),
        ("split_seed", 1),
        ("phantom", False),
        ("scoring", 99),
    ],
)
def test_runs_scored_differently_stand_apart_and_the_key_is_named(add, groups, key, value):
    add("a")
    add("b", {"seed": 1, "source.name": "cmmd", "source.sample": "1", key: value})
    for comparison in groups():
        assert len(comparison.runs) == 1
        assert re.fullmatch(rf"Not comparable with group \d: {key} [^;]+", comparison.notes[0])


def test_other_images_of_one_task_stand_apart(add, groups):
    add("a")
    add("b", {"seed": 1, "target.sample": "abc"})
    assert groups()[0].notes[0].startswith("Not comparable with group 2: target.sample of vdm")


@pytest.mark.parametrize(
    ("key", "value", "lost"),
    [
        ("source.name", "moved", ""),
        ("source.preprocessing.enlarge", True, ""),
        ("metrics.dists", True, ""),
        ("encoders.resnet18", {"size": 96, "checksum": "abc"}, ""),
        ("metrics.ssim_window", "gaussian", "ssim( ssim_(cropped|registered|registered_p5)){3}"),
        ("metrics.kid.subset_size", 5, "kd_texture kd_texture_std"),
        ("encoders.texture.size", 96, r"fd_texture( gap_closed_fd_texture)?( kd_texture\w*){4}"),
    ],
)
def test_runs_on_the_same_images_share_every_score_that_they_measured_alike(
    add, groups, key, value, lost
):
    add("a", {"model.name": "odd", key: value})
    add("b")
    add("c", {"seed": 1})
    (comparison,) = groups()
    usual, _, odd = (run.arms["translated"].keys() for run in comparison.runs)
    assert len(comparison.tasks) == 1
    assert re.fullmatch(lost, " ".join(sorted(usual - odd)))
    assert [key in note for note in comparison.notes] == [True] * bool(lost)


def test_a_model_scored_again_with_another_encoder_gains_its_scores(add, markdown):
    add("a", fd_texture=10)
    add("b", {"encoders": {"clip": {"size": 224}}}, fd_clip=7, untranslated__fd_clip=9)
    text = markdown()
    assert "| 10.00, n=1 |" in text
    assert "| vdm → cbis | 9.000 | 7.000, n=1 |" in text


def test_another_release_with_the_same_scoring_shares_the_table(add, groups, tmp_path):
    add("new", {"mammostyle": "7.0", "scoring": 1})
    add("old", {"mammostyle": "0.1.0", "scoring": 1, "seed": 1})
    path = tmp_path / "runs/old/scores.json"
    card = json.loads(path.read_text())
    del card["settings"]["scoring"]
    path.write_text(json.dumps(card))
    (comparison,) = groups()
    assert labels(comparison) == {"cyclegan": 2}


def test_tables_of_validation_patients_say_so(add, markdown):
    add("a", {"split": "validation"})
    titles = re.findall("### .*", markdown())
    assert titles
    assert all(title.endswith("validation patients)") for title in titles)


def test_a_domain_masked_in_two_ways_is_not_mixed_across_tasks(add, groups):
    add("a")
    add("b", {"target.name": "cmmd", "target.sample": "1", "source.preprocessing.mask": "otsu"})
    assert "preprocessing.mask of vdm is breast here and otsu there" in groups()[0].notes[0]


def test_a_run_scored_again_is_not_a_second_seed(add, groups, tmp_path):
    add("again", {"step": 6}, ssim=0.1)
    add("trained", {"step": 4}, ssim=0.2)
    (tmp_path / "runs/trained/checkpoints").mkdir()
    (tmp_path / "runs/loop").symlink_to(tmp_path / "runs")
    add("tool_a", outside=True)
    add("tool_b", {"seed": 1}, outside=True)
    add("tool_c", {"seed": 2}, outside=True, ssim=0.3)
    (comparison,) = groups()
    assert [run.folder for run in comparison.runs] == ["trained", "tool_a", "tool_c"]
    assert "It scored step 6, and the tables show step 4." in comparison.notes[0]
    assert comparison.notes[1].startswith("tool_b is left out")


def test_an_outside_tool_joins_only_the_run_whose_pixels_it_was_scored_on(add, groups):
    add("a_tool", outside=True)
    add("other_pixels", outside=True, untranslated__fd_texture=0.5)
    add("ours", {"source.where": {"view": "CC"}})
    together, apart = groups()
    assert labels(together) == {"cyclegan": 1, "tool": 1}
    assert together.tasks == ["vdm (view=CC) → cbis"]
    assert together.reference(together.tasks[0]).folder == "ours"
    assert [run.folder for run in apart.runs] == ["other_pixels"]


def test_the_published_values_stand_beside_a_replication(add, markdown):
    for model in ("cyclegan", "syndiff"):
        add(model, as_the_paper(model, "cmmd_to_vdm"), fid=1, kid=0.5, kid_std=0.25)
    text = markdown()
    assert "| cmmd → vdm (paper) | | 0.96 | 29.5 | 0.0018 | 0.0903 | 0.97 | | |" in text
    assert "| cmmd → vdm (paper) | | 0.57 | 19.1 | | 0.1453 | | | 0.96 |" in text
    assert "| cmmd → vdm (paper) | 37.2 | 30.5 | 34.2 |" in text
    assert "| cmmd → vdm (paper) | 0.0173 (0.0040) | 0.0079 (0.0040) | 0.0110 (0.0043) |" in text
    assert "| 0.5000 (0.2500), n=1 |" in text
    assert "Departure from the paper" in text
    assert "the paper's is torchmetrics'" in text
    assert "Overridden" not in text


def test_the_first_releases_paper_experiment_shows_its_departures(add, markdown):
    then = {
        "source.preprocessing.orient": "pixels",
        "target.preprocessing.mask": "breast",
        "metrics.registration.resampling": "fourier",
    }
    add("old", as_the_paper("syndiff", "cmmd_to_vdm") | then)
    assert (
        "Overridden in old: source.preprocessing.orient=pixels instead of tag; "
        "target.preprocessing.mask=breast instead of otsu; "
        "metrics.registration.resampling=fourier instead of linear."
    ) in markdown()


def test_a_replications_overrides_are_listed(add, markdown):
    changes = {"model.blocks": 2, "training.max_steps": 9, "source.where": {"view": "CC"}}
    add("short", as_the_paper("cyclegan", "vdm_to_cbis") | changes)
    assert (
        "Overridden in short: model.blocks=2 instead of 9; training.max_steps=9 instead of 300000; "
        "source.where.view=CC."
    ) in markdown()


@pytest.mark.parametrize(
    "change", [{"phantom": True}, {"experiment": None}, {"source.layout": "folder"}]
)
def test_nothing_else_gets_the_published_values(add, markdown, change):
    add("a", as_the_paper("cyclegan", "vdm_to_cbis") | change, fid=1)
    assert "paper" not in markdown()


def test_names_stay_text_in_every_format(add, markdown, tmp_path):
    add("a", {"model.name": "=1+1 $\\x{$", "source.name": "[a]|<b>_50%\n\udcff"}, outside=False)
    assert r"| \[a\]\|\<b\>\_50% → cbis |" in markdown()
    latex = (tmp_path / "out/comparison.tex").read_text(encoding="utf-8")
    assert r"{[}a{]}\textbar{}\textless{}b\textgreater{}\_50\%" in latex
    assert r"=1+1 \$\textbackslash{}x\{\$" in latex
    assert ",'=1+1 " in (tmp_path / "out/comparison.csv").read_text(encoding="utf-8")


def test_the_plot_has_a_point_for_each_seed(add, groups):
    add("a", ssim_registered=0.7, fd_texture=10)
    add("b", {"seed": 1}, ssim_registered=0.9, fd_texture=30)
    (axes,) = style_against_content(groups()[0]).axes
    assert axes.lines[0].get_xydata().tolist() == [[0.7, 10], [0.9, 30]]


def test_scores_without_a_target_have_content_tables_alone(add, markdown, tmp_path):
    add("a", {"encoders": {}}, outside=True)
    path = tmp_path / "runs/a/scores.json"
    card = json.loads(path.read_text())
    del card["settings"]["target"]
    path.write_text(json.dumps(card))
    assert re.findall("### .*", markdown()) == ["### Content: tool (phantoms)"]


@pytest.mark.parametrize("content", ["{", "[]", '{"format": 1, "settings": {}, "arms": {}}'])
def test_a_foreign_scores_file_is_named(tmp_path, content):
    (tmp_path / "scores.json").write_text(content)
    with pytest.raises(UserError, match=r"scores\.json"):
        find_runs(tmp_path)
