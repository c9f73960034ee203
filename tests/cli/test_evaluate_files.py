import numpy as np
import pytest
from PIL import Image
from runs import refusal
from tiny import table
from tissue import spot
from trials import patches

from mammostyle.cli.main import main
from mammostyle.evaluation.results import Results

pytestmark = pytest.mark.slow

IMAGES = patches(0)[:3, 0].numpy()


def write(folder, images, white=65535, suffix=".png"):
    folder.mkdir(exist_ok=True)
    for index, image in enumerate(images):
        stored = np.rint(image * white).astype(np.uint16) if white > 1 else np.float32(image)
        Image.fromarray(stored).save(folder / f"{index}{suffix}")


@pytest.fixture
def command(tmp_path):
    def arguments(*overrides):
        sides = ("source", "translated", "target", "real")
        roots = [f"{s}.root={tmp_path / s}" for s in sides if (tmp_path / s).exists()]
        folders = [f"output_dir={tmp_path / 'out'}", f"cache_dir={tmp_path / 'cache'}"]
        return ["evaluate", "metrics=basic", *roots, *folders, *overrides]

    return arguments


@pytest.fixture
def evaluate(command, tmp_path):
    def evaluated(*overrides):
        main(command(*overrides))
        return Results.load(tmp_path / "out")

    return evaluated


@pytest.fixture
def pair(tmp_path):
    def written(source, translated, white=65535):
        write(tmp_path / "source", source, white)
        write(tmp_path / "translated", translated, white, ".tif")

    return written


def value(results, name):
    return results.scorecard.arms["translated"][name].value


def test_images_of_various_sizes_pair_by_name_whatever_their_extension(pair, evaluate):
    images = [IMAGES[0], IMAGES[1][:, :24], IMAGES[2][:12, :12]]
    pair(images, [image + offset for image, offset in zip(images, (0.1, 0.01, 0.1), strict=True)])
    results = evaluate()
    assert results.per_image.psnr.tolist() == pytest.approx([20, 40, 20], abs=0.01)
    assert results.analysis.verdict["style"].outcome == "inconclusive"
    warnings = " ".join(results.analysis.warnings)
    assert "Some images are too small for" in warnings
    assert "3 images have no known person" in warnings
    assert "added_spot_share" not in results.scorecard.settings["undefined"]


def test_a_score_that_the_images_are_too_small_for_is_null_with_the_reason(pair, evaluate):
    pair(IMAGES[:, :6, :6], IMAGES[:, :6, :6] + 0.1)
    results = evaluate()
    undefined = results.scorecard.settings["undefined"]
    assert value(results, "psnr") == pytest.approx(20, abs=0.01)
    for name in ("ssim", "shift_px", "added_spot_share"):
        assert value(results, name) is None
        assert "6 × 6" in undefined[name]
    assert "constant" not in " ".join(results.analysis.warnings)


def test_identical_and_constant_images(pair, evaluate):
    images = [*IMAGES[:2], 0 * IMAGES[2], 0 * IMAGES[2] + 0.5]
    pair(images, images)
    results = evaluate()
    assert (value(results, "identical_share"), value(results, "ssim")) == pytest.approx((1, 1))
    assert value(results, "psnr") is None
    assert "identical" in results.scorecard.settings["undefined"]["psnr"]
    assert "2 images or their translations are constant" in " ".join(results.analysis.warnings)


def test_a_tool_that_paints_everything_grey_passes_nothing(pair, evaluate, tmp_path):
    pair(IMAGES, 0 * IMAGES + 0.5)
    write(tmp_path / "target", patches(1)[:3, 0].numpy())
    write(tmp_path / "real", patches(2)[:5, 0].numpy())
    results = evaluate("metrics.kid.subset_size=3")
    assert "pass" not in {finding.outcome for finding in results.analysis.verdict.values()}
    assert results.scorecard.settings["real"]["patches"] == 3


def test_twelve_bit_data_is_refused_until_its_range_is_given(pair, command, evaluate):
    pair(IMAGES, IMAGES + 0.1, white=4095)
    assert "data_range=4095" in refusal(*command())
    assert "above data_range=1023" in refusal(*command("data_range=1023"))
    assert value(evaluate("data_range=4095"), "psnr") == pytest.approx(20, abs=0.03)


def test_one_white_marker_does_not_hide_twelve_bit_data(pair, command):
    marked = IMAGES / 16
    marked[0, 0, 0] = 1
    pair(marked, marked)
    assert "data_range=4095" in refusal(*command())


def test_copies_of_the_target_are_no_floor(pair, command, tmp_path):
    pair(IMAGES, IMAGES)
    for side in ("target", "real"):
        write(tmp_path / side, 1 - IMAGES)
    (tmp_path / "target/labels.csv").write_text("file,person\n0.png,a\n1.png,b\n2.png,c\n")
    assert "also in target.root" in refusal(*command("metrics.kid.subset_size=2"))


def test_twelve_bit_data_at_the_top_of_the_range_is_refused(pair, command):
    pair(1 - IMAGES / 16, 1 - IMAGES / 16)
    assert "probably hold fewer bits" in refusal(*command())


def test_a_missing_partner_is_named(pair, command):
    pair(IMAGES, IMAGES[:2])
    assert "1 of 3 images in source.root have no usable partner" in refusal(*command())


def test_two_partners_are_refused(pair, command, tmp_path):
    pair(IMAGES, IMAGES)
    write(tmp_path / "translated", IMAGES[:1])
    assert "differ only in their extension" in refusal(*command())


def test_mismatched_sizes_are_named(pair, command):
    pair(IMAGES, IMAGES[:, :30])
    assert "0.tif is 30×32, but its source is 32×32" in refusal(*command())


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_non_finite_image_is_named(command, tmp_path, bad):
    broken = IMAGES.copy()
    broken[1, 5, 5] = bad
    write(tmp_path / "source", IMAGES)
    write(tmp_path / "translated", broken, white=1, suffix=".tif")
    assert "1.tif" in refusal(*command())
    assert not (tmp_path / "out").exists()


def test_references_that_would_mislead_are_refused(pair, command, tmp_path):
    pair(IMAGES, IMAGES)
    write(tmp_path / "real", IMAGES**2)
    assert "Add that too" in refusal(*command())
    write(tmp_path / "target", IMAGES**2)
    assert "set metrics.kid.subset_size=3" in refusal(*command())
    assert "floor too low" in refusal(*command("metrics.kid.subset_size=3"))


def test_masks_and_boxes_are_measured_in_their_own_images(pair, evaluate, tmp_path):
    lesion = spot(32, 10, 20, 2)[0, 0].numpy()
    kept = np.array([1, 0.5, 0.25])[:, None, None]
    # Beside brighter tissue, since fading the brightest thing in an image is a change of tone.
    tissue = np.where(np.arange(32)[:, None] > 19, 2 * IMAGES[0], 0.3)
    pair([tissue + 0.4 * lesion] * 3, tissue + 0.4 * kept * lesion)
    Image.fromarray(lesion > 0.5).save(tmp_path / "source/mask.png")
    rows = ["0.png,a,,", "1.png,b,mask.png,", '2.png,c,,"[18,8,5,5]"']
    table(tmp_path / "source/labels.csv", "file,person,mask,boxes", *rows)
    results = evaluate()
    shown = [each for each in results.analysis.examples if each.gallery == "annotated"]
    assert [(each.file, each.mark) for each in shown] == [("2.png", (10, 20)), ("1.png", (10, 20))]
    assert value(results, "annotated_retention_median") == pytest.approx(0.375, abs=1e-3)
    assert results.analysis.verdict["lesions"].outcome == "fail"
