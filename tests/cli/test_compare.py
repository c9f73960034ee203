import csv
import shlex
import shutil

import pytest
from runs import refusal, scores

from mammostyle.cli.main import main
from mammostyle.workflows.ranking import Job

pytestmark = pytest.mark.slow


def test_a_run_and_a_tool_scored_on_its_exported_patches_share_a_table(run, tmp_path, capsys):
    runs, patches, tables = (tmp_path / name for name in ("Läufe (1)", "patches", "tables"))
    for copy in ("ours", "ours_again"):
        (runs / copy).mkdir(parents=True)
        shutil.copy(run / "scores.json", runs / copy)
    checkpoint = run / "checkpoints/best.ckpt"
    main(["export", f"checkpoint={checkpoint}", "what=patches", f"output_dir={patches}"])
    _, *scoring = shlex.split(capsys.readouterr().out.splitlines()[-1])
    do_nothing = [f"translated.root={patches / 'source/test'}", "translated.name=copier"]
    main([*scoring, *do_nothing, f"output_dir={runs / 'tool'}", f"cache_dir={tmp_path / 'cache'}"])
    capsys.readouterr()

    main(["compare", f"runs={runs}", f"output_dir={tables}"])

    printed = capsys.readouterr().out
    assert printed == (tables / "comparison.md").read_text(encoding="utf-8")
    assert "Group" not in printed
    assert "ours_again is left out" in printed
    suffixes = sorted(path.suffix for path in tables.glob("[!.]*"))
    assert suffixes == [".csv", ".html", ".md", ".png", ".tex"]
    with (tables / "comparison.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["score"] == "fd_texture"]
    assert {row["task"] for row in rows} == {"vdm → cbis"}
    distances = {row["model"] or row["arm"]: float(row["mean"]) for row in rows}
    assert distances["cyclegan"] == scores(run)["arms"]["translated"]["fd_texture"]["value"]
    assert distances["copier"] == pytest.approx(distances["untranslated"], rel=1e-4)


def test_validation_figures_stay_out_of_the_tables_of_test_scores(run, tmp_path, capsys):
    runs, tables = tmp_path / "runs", tmp_path / "tables"
    Job("0", ["seed=0"], 0.4321).save(runs / "tested")
    shutil.copy(run / "scores.json", runs / "tested/0")
    Job("0", ["model.lr=1"], 0.123456).save(runs / "search")

    main(["compare", f"runs={runs}", f"output_dir={tables}"])

    tested, searched = capsys.readouterr().out.split("## Sweeps with jobs that have no test scores")
    assert "### Content: cyclegan" in tested
    assert "0.1235" in (tables / "comparison.html").read_text(encoding="utf-8")
    assert "search/0" not in tested
    assert "These are not test scores" in searched
    assert "0.1235" in searched
    assert "0.4321" not in searched
    with (tables / "comparison.csv").open(encoding="utf-8") as file:
        assert {row["split"] for row in csv.DictReader(file)} == {"test"}
    assert "0.123456" in (tables / "validation.csv").read_text(encoding="utf-8")


def test_a_folder_without_runs_is_refused(tmp_path):
    assert "runs=DIR" in refusal("compare")
    assert "is not a folder" in refusal("compare", f"runs={tmp_path / 'missing'}")
    assert "holds no scores.json" in refusal("compare", f"runs={tmp_path}")
