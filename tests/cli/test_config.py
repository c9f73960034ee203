import re
import shlex
from dataclasses import asdict
from itertools import permutations
from pathlib import Path

import pytest
from runs import refusal, settings_of

from mammostyle.cli.main import main
from mammostyle.cli.usage import VERBS
from mammostyle.config.composition import CONF
from mammostyle.config.request import Request
from mammostyle.datasets.phantoms import PHANTOM_VERSION
from mammostyle.imaging.prepare import Preprocessing
from mammostyle.registry import MODELS
from mammostyle.settings import parse, plain
from mammostyle.workflows.outputs import save_settings

pytestmark = pytest.mark.slow

REPOSITORY = CONF.parent
OPTIONS = [
    f"{'domain@source' if file.parent.name == 'domain' else file.parent.name}={file.stem}"
    for file in sorted(CONF.glob("*/*.yaml"))
    if file.parent.name not in ("encoder", "preset", "hydra")
]


def compose(*overrides):
    return Request.parse("train", overrides).config


@pytest.mark.parametrize("option", OPTIONS)
def test_every_option_composes_into_valid_settings(option):
    config, settings = compose(option), plain(settings_of("train", option))
    assert (config["data"], config["model"]) == (settings["data"], settings["model"])


@pytest.mark.parametrize("name", MODELS)
def test_a_models_config_holds_its_defaults_and_each_experiment_fits_it(name):
    kind = MODELS[name].settings_type
    config = compose(f"model={name}")["model"]
    assert parse(kind, config) == kind()
    assert config.keys() == {"name", *asdict(kind())}
    for experiment in ("demo", "small", "quick"):
        shrunk = compose(f"model={name}", f"experiment={experiment}")["model"]
        assert shrunk.keys() == config.keys()
        assert parse(kind, shrunk) != kind() or MODELS[name].fixed_steps


@pytest.mark.parametrize(("source", "target"), list(permutations(["vdm", "cmmd", "cbis"], 2)))
def test_the_paper_experiment_is_the_publication(source, target):
    config = compose(f"task={source}_to_{target}", "experiment=paper")
    settings = settings_of("train", f"task={source}_to_{target}", "experiment=paper")
    for side, dataset in (("source", source), ("target", target)):
        mask = "none" if dataset == "cmmd" else "otsu"
        assert settings.preprocessing(side) == Preprocessing(mask=mask, orient="tag")
    assert config["metrics"]["registration"] == {"resampling": "linear", "crop": 5}
    assert (config["data"]["patches"]["train"], config["data"]["patches"]["test"]) == (1500, 3500)
    assert 256 * config["data"]["augmentation"]["zoom"] == 286
    assert (config["model"]["epochs"], config["data"]["batch_size"]) == (200, 1)
    assert config["selection"]["checkpoint"] == "last"
    assert config["metrics"]["normalise_outputs"]
    assert config["encoders"] == ["inception"]


@pytest.mark.parametrize(
    ("overrides", "mask", "orient"),
    [
        (["data=paper"], "breast", "pixels"),
        (["experiment=paper", "data=paper"], "otsu", "tag"),
        (["experiment=paper", "data.mask=breast"], "breast", "tag"),
    ],
)
def test_otsus_mask_and_the_flip_by_laterality_are_the_experiments(overrides, mask, orient):
    settings = settings_of("train", *overrides).preprocessing("source")
    assert (settings.mask, settings.orient) == (mask, orient)


@pytest.mark.parametrize("choice", ["model=syndiff", "sweep=syndiff"])
def test_syndiffs_remedy_is_on_except_in_the_paper_experiment(choice):
    request = Request.parse("train", [choice])
    assert request.config["model"]["remedy"]
    assert "model.remedy" not in request.sweeper.get("params", {})
    assert not compose(choice, "experiment=paper")["model"]["remedy"]


@pytest.mark.parametrize(
    ("overrides", "equalised"),
    [
        ([], False),
        (["task=vdm_to_cbis"], True),
        (["experiment=small"], True),
        (["experiment=quick"], False),
        (["experiment=small", "data=whole"], False),
        (["data=whole", "experiment=demo"], False),
    ],
)
def test_which_preprocessing_is_the_default(overrides, equalised):
    assert compose(*overrides)["data"]["equalise"] == equalised


def test_what_the_user_names_outranks_an_experiment():
    config = compose("task=cbis_to_cmmd", "metrics=paper", "model.width=5", "experiment=demo")
    assert (config["source"]["layout"], config["target"]["layout"]) == ("cbis", "cmmd")
    assert (config["encoders"], config["model"]["width"]) == (["inception"], 5)


def test_phantoms_of_another_version_are_not_reused():
    assert f"/v{PHANTOM_VERSION}_" in compose()["phantoms"]["dir"]


@pytest.mark.parametrize(
    "text", ["Zürich", "Site A (2021)", "2021_01", "007", "a,b", "x=y", "it's", "C:\\a\\", "true"]
)
def test_paths_and_filters_arrive_as_typed(text):
    config = compose(f"source.root={text}", f"output_dir={text}", f"target.where.scanner={text}")
    assert config["source"]["root"] == config["output_dir"] == text
    assert config["target"]["where"] == {"scanner": text}


def test_the_home_folder_and_lists_of_filter_values():
    config = compose("data_dir=~/x", "source.where.person=[007,GE Pristina]")
    assert config["data_dir"] == str(Path.home() / "x")
    assert config["source"]["where"] == {"person": ["007", "GE Pristina"]}


def test_filters_take_any_column_and_quoted_commas():
    columns = ["größe", "age_(years)", "Site Name", "2nd", "no.", "name"]
    listed = """["HOLOGIC, Inc. Selenia", 'a,b',O'Brien,null]"""
    request = Request.parse("train", [f"source.where.{column}={listed}" for column in columns])
    values = ["HOLOGIC, Inc. Selenia", "a,b", "O'Brien", None]
    assert request.config["source"]["where"] == dict.fromkeys(columns, values)
    assert request.named == {f"source.where.{column}" for column in columns}


def test_a_tilde_before_no_users_name_is_a_folder():
    message = refusal("inspect", "source.root=~no-such-user", "output_dir=~no-such-user-2")
    assert f"{Path.cwd()}/~no-such-user does not exist" in message


@pytest.mark.parametrize("name", ["${x}", "${seed}"])
def test_a_folder_named_like_an_interpolation_is_answered_with_its_escape(tmp_path, name):
    (tmp_path / "${seed}").mkdir()
    advised = shlex.split(refusal("train", f"source.root={tmp_path / name}").rpartition(": ")[2])
    assert compose(*advised)["source"]["root"] == str(tmp_path / name)


def test_a_saved_run_keeps_such_a_folder_and_takes_a_new_filter(tmp_path):
    (root := tmp_path / "${x}").mkdir()
    escaped = str(root).replace("$", "\\$")
    save_settings(compose(f"source.root={escaped}", "source.where.größe=1"), tmp_path)
    source = compose("--from", str(tmp_path / "config.yaml"), "source.where.größe=2")["source"]
    assert (source["root"], source["where"]) == (str(root), {"größe": "2"})


def test_a_users_own_config_group_is_found(tmp_path):
    (tmp_path / "experiment").mkdir()
    (tmp_path / "experiment/ours.yaml").write_text("# @package _global_\nseed: 7\n")
    assert compose("--config-dir", str(tmp_path), "experiment=ours")["seed"] == 7


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("sede: 7", "sede is not a key that takes a value. Did you mean seed?"),
        ("model: {widht: 7}", "Did you mean model.width?"),
        ("data: {augmentation: {flips: false}}", "Did you mean data.augmentation.flip?"),
        ("max_steps: 7", "Did you mean trainer.max_steps?"),
        ("model: {name: syndiff}", "Choose it with model=syndiff"),
    ],
)
def test_a_slip_in_a_yaml_file_gets_its_correction(tmp_path, text, advice):
    (tmp_path / "experiment").mkdir()
    (tmp_path / "experiment/ours.yaml").write_text(f"# @package _global_\n{text}\n")
    assert advice in refusal("train", "--config-dir", tmp_path, "experiment=ours")


def test_naming_a_model_brings_its_own_values():
    assert compose("model.name=syndiff")["model"] == compose("model=syndiff")["model"]


def test_a_key_of_the_users_own_serves_interpolations():
    assert (
        settings_of("train", "+site=north", "output_dir=/runs/${site}").output_dir.name == "north"
    )


@pytest.mark.parametrize(
    ("slip", "advice"),
    [
        ("source=cbis", "domain@source=cbis"),
        ("target=/my/images", "target.root=/my/images"),
        ("task=folder", "task=folders"),
        ("experiment=smal", "experiment=small"),
        ("max_steps=3", "trainer.max_steps"),
        ("trainer.max_step=3", "trainer.max_steps"),
        ("encoder=resnet18", "encoders=[resnet18]"),
        ("trainer.max_steps=many", "trainer.max_steps='many'"),
        ("trainer.precision=16", "bf16-mixed"),
        ("model.width=0", "model.width=0"),
        ("seed=[", "seed=["),
        ("model=null", "cyclegan"),
        ("experiment=null", "demo, paper, quick, small"),
        ("~data.patches.test", "cannot be removed"),
        ("+trainer.max_epochs=3", "trainer.max_steps"),
        ("folder", "key=value"),
        ("task=folders", "experiment=demo"),
    ],
)
def test_a_slip_gets_its_correction(slip, advice):
    assert advice in refusal("train", slip)


def documented_commands():
    pages = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").rglob("*.md"))]
    text = "\n".join([*(page.read_text() for page in pages), *VERBS.values()]).replace("\\\n", "")
    pattern = r"^ *(?:mammostyle (\w+)|python (train|evaluate)\.py) (.+?)(?:  +(?![\w.@]+=).*)?$"
    found = re.findall(pattern, text, re.MULTILINE)
    return sorted({(verb or script, arguments) for verb, script, arguments in found})


@pytest.mark.parametrize(("verb", "arguments"), documented_commands())
def test_every_documented_command_composes(verb, arguments, capsys):
    main([verb, *shlex.split(arguments, comments=True), "--cfg", "job"])
    assert capsys.readouterr().out


@pytest.mark.parametrize("verb", VERBS)
def test_help_shows_examples(verb, capsys):
    main([verb, "--help"])
    assert capsys.readouterr().out.count(f"mammostyle {verb} ") >= 3
