from dataclasses import astuple

from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from knowledge_pipeline.evaluation.intervals import Estimate, mean, mean_gain, share, share_gain


def outcomes(right, asked):
    return [1] * right + [0] * (asked - right)


def test_shares_and_their_difference_have_the_textbook_intervals():
    assert astuple(share(outcomes(10, 10))) == approx((1, 0.7225, 1), abs=1e-4)
    assert astuple(share(outcomes(81, 263))) == approx((0.3080, 0.2553, 0.3662), abs=1e-4)
    assert astuple(share_gain(outcomes(56, 70), outcomes(48, 80))) == approx((0.2, 0.0524, 0.3339), abs=1e-4)


def test_a_difference_in_cost_is_paired_by_question():
    assert mean_gain([110, 5010, 910], [100, 5000, 900]) == Estimate(10, 10, 10)


def test_one_question_gives_a_mean_no_interval():
    assert mean([7]) == Estimate(7)


@given(st.lists(st.floats(0, 1), min_size=2, max_size=30))
def test_an_interval_holds_its_estimate_and_is_the_same_each_time(values):
    for estimate in (share(values), mean(values)):
        assert 0 <= estimate.low <= estimate.value + 1e-9 and estimate.value - 1e-9 <= estimate.high <= 1
    assert mean(values) == mean(values)
