import numpy as np
import pytest
from breasts import save_dicom
from PIL import Image
from readers import mammogram, save_set
from scipy import ndimage

from mammostyle.datasets.domains import read_domain
from mammostyle.errors import UserError
from mammostyle.imaging.write import write_png
from mammostyle.study.display import Display, measure
from mammostyle.study.overlap import SAME_PATTERN
from mammostyle.study.pool import Design, write_pool


def make(folder, rounds=3, max_images=200, **display):
    sets = {kind: read_domain("folder", folder / kind).records for kind in ("real", "synthetic")}
    design = Design(rounds, max_images, 0, Display(**display))
    return write_pool(sets, design, folder / "images", 1)


def files(pool, kind):
    return {each.file for each in pool.stimuli if each.kind == kind}


def pictures(folder, pool, kind):
    numbers = [each.number for each in pool.stimuli if each.kind == kind]
    return [np.array(Image.open(folder / f"images/{n}.png"), float) for n in numbers]


def restyled(pixels):
    """Another tone curve, sharpening, grain and a shift, and then mirrored."""
    toned = np.clip(pixels, 0, 1) ** 1.5
    sharpened = 2 * toned - ndimage.gaussian_filter(toned, len(pixels) / 50)
    grain = np.random.default_rng(0).normal(0, 0.03, pixels.shape)
    return np.roll((sharpened + grain) * (pixels > 0.05), 1, axis=0)[:, ::-1]


def test_a_translation_and_its_source_are_never_both_shown_whatever_their_names(tmp_path):
    save_set(tmp_path / "real", range(8))
    save_set(tmp_path / "synthetic", reversed(range(8)), restyled)
    pool = make(tmp_path)
    real = {int(file[0]) for file in files(pool, "real")}
    translated = {7 - int(file[0]) for file in files(pool, "synthetic")}
    assert (len(real), len(translated), real & translated) == (4, 4, set())
    assert "4 real and 4 synthetic image(s) are left out" in pool.notes[0]
    with pytest.raises(UserError, match=r"(?s)set rounds=4.*same anatomy"):
        make(tmp_path, rounds=5)


def test_a_person_in_both_sets_stays_in_the_smaller_with_all_her_views(tmp_path):
    save_set(tmp_path / "real", range(6))
    save_set(tmp_path / "synthetic", range(10, 14))
    for kind, people in {"real": ["007", "007", *"abcd"], "synthetic": [*"77xy"]}.items():
        rows = [f"{number}.png,{person}" for number, person in enumerate(people)]
        (tmp_path / kind / "labels.csv").write_text("\n".join(["file,person", *rows]))
    pool = make(tmp_path)
    assert files(pool, "real") == {"2.png", "3.png", "4.png", "5.png"}
    assert len(files(pool, "synthetic")) == 4
    assert len({each.person for each in make(tmp_path, max_images=3).stimuli}) == 6


def test_real_mammograms_match_their_restyled_selves_and_no_stranger(samples, tmp_path):
    patterns = []
    for path in sorted((samples / "cbis_masses/images").iterdir())[:6]:
        pixels = np.asarray(Image.open(path).convert("L").resize((256, 320))) / 255
        for each in (pixels, restyled(pixels)):
            write_png(tmp_path / "image.png", each)
            patterns.append(measure(tmp_path / "image.png", Display()).pattern)
    alike = np.array(patterns[::2]) @ np.array(patterns[1::2]).T > SAME_PATTERN
    assert np.array_equal(alike, np.eye(6))


def test_size_side_brightness_and_sharpness_of_the_files_do_not_show(tmp_path):
    for seed in range(4):
        dim = 1500 * mammogram(seed, (320, 256))[:, ::-1]
        save_dicom(tmp_path / f"real/{seed}.dcm", dim.astype(np.uint16), PatientID=f"P{seed}")
    save_set(tmp_path / "synthetic", range(10, 14), shape=(80, 64))
    pool = make(tmp_path)
    real, synthetic = (pictures(tmp_path, pool, kind) for kind in ("real", "synthetic"))
    assert [len(each) for each in real] == pytest.approx([len(each) for each in synthetic], abs=1)
    assert all(each[len(each) // 2, 0] > 0 and each[5, -1] == 0 for each in real)
    real, synthetic = (np.array([each[20:50, 3:30] for each in side]) for side in (real, synthetic))
    assert real.mean() == pytest.approx(synthetic.mean(), rel=0.1)

    def finest_share(images):
        power = np.abs(np.fft.rfft(np.diff(images, axis=1), axis=1)) ** 2
        return power[:, 9:].sum() / power.sum()

    assert finest_share(real) < 1.5 * finest_share(synthetic)


def save_grain(root, seeds, side):
    save_set(
        root, seeds, lambda pixels: np.random.default_rng(pixels.argmax()).random((side, side))
    )


@pytest.mark.parametrize("finer", [120, 200])
def test_the_finer_set_gets_the_coarser_ones_pixel_size_and_keeps_its_grain(finer, tmp_path):
    save_grain(tmp_path / "real", range(3), 100)
    save_grain(tmp_path / "synthetic", range(3, 6), finer)
    pool = make(tmp_path, mask="none", orient="none")
    for each in pictures(tmp_path, pool, "real") + pictures(tmp_path, pool, "synthetic"):
        assert each.shape == (100, 100)
        # Independent in both sets' files. A bilinear reduction would leave 0.25 to 0.3.
        assert np.corrcoef(each[1:].ravel(), each[:-1].ravel())[0, 1] < 0.15
    assert f"shown at {100 / finer:.0%} of their resolution" in pool.notes[-1]
    assert "set by the real images" in pool.notes[-1]


def test_a_limit_on_the_size_and_a_remaining_difference_in_it_are_reported(tmp_path):
    save_grain(tmp_path / "real", range(6), 100)
    save_grain(tmp_path / "synthetic", range(6, 12), 95)
    cue = "Picking the breast with more resolution finds the real one in 100% of pairs."
    assert cue in make(tmp_path, mask="none").notes
    pool = make(tmp_path, mask="none", height=50)
    assert {each.shape for each in pictures(tmp_path, pool, "real")} == {(50, 50)}
    assert cue not in pool.notes
    assert any("set by images.height" in note for note in pool.notes)


def test_a_plain_cue_is_reported_and_like_sets_have_none(tmp_path):
    save_set(tmp_path / "real", range(8))
    save_set(tmp_path / "synthetic", range(10, 18))
    assert make(tmp_path).notes == []
    save_set(tmp_path / "synthetic", range(10, 18), lambda x: ndimage.median_filter(x, 3))
    cue = "Picking the breast with more sharpness finds the real one in 100% of pairs."
    assert cue in make(tmp_path).notes


def test_repeats_count_once_and_are_reported(tmp_path):
    save_set(tmp_path / "real", range(3))
    save_set(tmp_path / "synthetic", [10, 10, 10, 11])
    with pytest.raises(UserError, match=r"(?s)set rounds=2.*2 synthetic image\(s\) .* repeat"):
        make(tmp_path)


def test_an_image_in_both_sets_is_refused(tmp_path):
    save_set(tmp_path / "real", range(3))
    save_set(tmp_path / "synthetic", range(2, 5))
    with pytest.raises(UserError, match=r"1 image\(s\) are in both sets"):
        make(tmp_path)
