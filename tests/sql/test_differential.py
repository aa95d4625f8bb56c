"""A short run of the generator, on fixed seeds."""

from collections import Counter

import pytest

from differential import Outcome, run_trials
from engines import find_difference


@pytest.mark.parametrize(
    ("seeds", "is_large"),
    [(range(200, 800), False), (range(240, 260), True)],
    ids=["tiny_pages", "parallel_and_spilling"],
)
def test_generated_queries_agree_with_duckdb(seeds, is_large):
    trials = list(run_trials(seeds, is_large))
    assert [trial for trial in trials if trial.is_failure()] == []
    outcomes = Counter(trial.outcome for trial in trials)
    assert outcomes[Outcome.AGREED] >= 0.85 * len(seeds), outcomes


def test_comparison_detects_each_kind_of_difference():
    nan = float("nan")
    assert find_difference([(1, nan), (2, 0.0)], [(2, -0.0), (1, nan)], is_ordered=False) is None
    assert find_difference([(1,), (2,)], [(2,), (1,)], is_ordered=True)
    assert find_difference([(1,), (1,), (2,)], [(1,), (2,), (2,)], is_ordered=False)
    for expected, actual in [(1, None), (1, True), (1.0, nan), (1.0, 1.000001), (2**62, 2**62 + 1)]:
        assert find_difference([(expected,)], [(actual,)], is_ordered=False)
