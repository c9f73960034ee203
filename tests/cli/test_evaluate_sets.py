import shutil

import numpy as np
import pytest
from PIL import Image
from runs import refusal, scores
from trials import patches

from mammostyle.cli.main import main
from mammostyle.evaluation.results import Results
from mammostyle.report.page import write_report

pytestmark = pytest.mark.slow

NAME = "Meier<b>&"


def write(folder, images):
    folder.mkdir()
    for index, image in enumerate(images[:, 0].numpy()):
        Image.fromarray(np.rint(image * 255).astype(np.uint8)).save(folder / f"{NAME}{index}.png")


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """The scored set is one target image five times over, at twice the size."""
    folder = tmp_path_factory.mktemp("sets")
    write(folder / "Zürich", patches(0)[:5])
    write(folder / "others", patches(1)[:6])
    write(
        folder / "secret tool", patches(0)[[3] * 5].repeat_interleave(2, 2).repeat_interleave(2, 3)
    )
    return folder


def command(root, output, *overrides):
    return [
        *("evaluate", "metrics=basic", "encoders=[glcm]", "metrics.kid.subset_size=4"),
        *(f"translated.root={root / 'secret tool'}", f"target.root={root / 'Zürich'}"),
        *(f"output_dir={output}", f"cache_dir={root / 'cache'}", *overrides),
    ]


@pytest.fixture(scope="module")
def scored(root):
    main(command(root, root / "out", f"real.root={root / 'others'}"))
    return root / "out"


def test_two_folders_are_scored_with_no_source(scored):
    arms = scores(scored)["arms"]
    assert list(arms) == ["translated", "real", "target"]
    assert arms["translated"]["fd_glcm"]["value"] > 0
    assert arms["translated"]["variety_lost"]["value"] == pytest.approx(1, abs=1e-3)
    assert arms["translated"]["inception_score"]["value"] is None
    results = Results.load(scored)
    assert {finding.outcome for finding in results.analysis.verdict.values()} == {"fail"}
    assert set(results.per_image.nearest_file) == {f"{NAME}3.png"}
    assert "resized to 32×32 before scoring (5 of translated)" in results.analysis.warnings[0]


def test_the_page_shows_each_nearest_image_unless_it_is_for_sharing(scored, tmp_path):
    page = (scored / "report.html").read_text()
    assert page.count('alt="Nearest real"') == 5
    assert "Meier&lt;b&gt;&amp;3.png" in page
    assert NAME not in page
    write_report(Results.load(scored), tmp_path / "shared.html", shareable=True)
    shared = (tmp_path / "shared.html").read_text()
    assert "5 images copy a target image" in shared
    for secret in ("image/png", "Meier", "Zürich", "secret tool"):
        assert secret in page
        assert secret not in shared


def test_an_unreadable_training_image_leaves_privacy_open(root, tmp_path):
    training = shutil.copytree(root / "others", tmp_path / "training")
    (training / "README.txt").write_text("No image, and so no loss.")
    (training / f"{NAME}0.png").write_bytes(b"")
    main(command(root, tmp_path / "out", f"trained_on.root={training}"))
    privacy = Results.load(tmp_path / "out").analysis.verdict["privacy"]
    assert privacy.outcome == "inconclusive"
    assert "1 image(s) could not be read" in privacy.summary


def test_compare_leaves_a_set_out(scored, tmp_path):
    shutil.copytree(scored, tmp_path / "runs/set")
    message = refusal("compare", f"runs={tmp_path / 'runs'}", f"output_dir={tmp_path / 'out'}")
    assert "no scores.json of a translator" in message


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("target.root=null", "Add target.root=B"),
        ("metrics.kid.subset_size=6", "set metrics.kid.subset_size=5"),
        ("real.root={root}/Zürich", "floor too low"),
        ("trained_on.root={root}/absent", "trained_on.root"),
        ("sets.copy_likeness=2", "sets.copy_likeness"),
        ("verdict.min_ssim=0.5", "would change nothing"),
        ("source.root={root}/others trained_on.root={root}/others", "would change nothing"),
    ],
)
def test_mistakes_are_refused(root, tmp_path, override, message):
    overrides = [each.format(root=root) for each in override.split()]
    assert message in refusal(*command(root, tmp_path / "out", *overrides))
    assert not (tmp_path / "out").exists()
