import re

import pytest

from mammostyle.evaluation.downstream.advice import Advice
from mammostyle.evaluation.downstream.results import ArmResult, DownstreamResults
from mammostyle.evaluation.scorecard import Score
from mammostyle.report.downstream import write_page

GAIN = Score(0.1, 0.05, 0.15)
ARMS = {
    "source_only": ArmResult(Score(0.7), [0.7], None, None),
    "wide_augmented": ArmResult(Score(0.8), [0.8], None, GAIN, {}, GAIN),
    "harmonised_<b>": ArmResult(Score(0.8), [0.8], None, Score(0.1), {}, GAIN),
}
SETTINGS = {
    **{"phantom": False, "task": "lesion", "method": "probe", "classifier": "resnet18"},
    **{"seeds": [0], "threshold": None, "source": {"name": "<script>"}},
    "sets": {"source": {"people": 50}, "test": {"people": 100, "patches": 800}},
}


@pytest.mark.parametrize(
    ("advice", "unidentified", "opening"),
    [
        (Advice("use", "wide_augmented"), 0, r"Use wide augmentation: .* by \+0.100 \(\+0.050, "),
        (
            Advice("use", "harmonised_<b>", "auc", ["wide_augmented"], 3),
            0,
            r"Use harmonisation \(&lt;b&gt;\): .* from wide augmentation would take about 200 more",
        ),
        (
            Advice("open", "wide_augmented", growth=2.5),
            0,
            r"The data cannot tell [^.]* 150 more people at the target and 80 at the source\.",
        ),
        (Advice("none"), 0, "Use none"),
        (Advice("few"), 0, "The data cannot tell .* at least 10 people"),
        (
            Advice("use", "wide_augmented"),
            3,
            r"Inconclusive: 3 images .*</h1>\s*<p.*person_pattern",
        ),
    ],
)
def test_the_page_opens_with_the_advice(tmp_path, advice, unidentified, opening):
    write_page(DownstreamResults(SETTINGS, ARMS, {}, [], unidentified, advice), tmp_path / "page")
    page = (tmp_path / "page").read_text(encoding="utf-8")
    assert re.search(f"<h1>{opening}", page, re.DOTALL)
    assert ('class="arm chosen"' in page) == opening.startswith(("Use wide", "Use harm"))
    assert not re.search("<script|src=|href=", page)
