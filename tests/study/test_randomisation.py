import random
from collections import Counter

import numpy as np
import pytest
from readers import STIMULI
from scipy import stats

from mammostyle.study.randomisation import KINDS, Stimulus, draw_pairs


def test_a_reader_who_always_picks_the_left_image_averages_five_of_ten():
    chance = random.Random(0)
    draws = [draw_pairs(STIMULI, 10, chance) for _ in range(4000)]
    scores = [sum(pair.real_side == "left" for pair in pairs) for pairs in draws]
    assert np.mean(scores) == pytest.approx(5, abs=0.08)
    # Balanced sides would also average five, and could be counted.
    assert np.var(scores) == pytest.approx(2.5, abs=0.2)
    firsts = Counter((pairs[0].real, pairs[0].synthetic) for pairs in draws)
    assert len(firsts) == 12 * 12
    assert stats.chisquare(list(firsts.values())).pvalue > 0.001


def test_a_reader_sees_nobody_twice():
    stimuli = [Stimulus(n, KINDS[n >= 30], "", n // 3) for n in range(60)]
    for seed in range(20):
        pairs = draw_pairs(stimuli, 10, random.Random(seed))
        assert sorted(pair.real // 3 for pair in pairs) == list(range(10))
        assert sorted(pair.synthetic // 3 for pair in pairs) == list(range(10, 20))
