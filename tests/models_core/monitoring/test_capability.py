import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from benchmarks.studies.capability import SHAPES, alarms, coverage, study
from setpoint.models_core.domain.notices import InputError
from setpoint.models_core.domain.table import Table
from setpoint.models_core.monitoring.control_chart import range_moments, sd_moments
from tests.support import analyse, clean_table, codes

RINGS = {"responses": [{"name": "diameter", "lower": 73.95, "upper": 74.05}], "group": "sample"}
NORMAL = np.random.default_rng(0).normal(10, 1, 100)


def capability(cells, **response):
    return analyse("capability", Table.of(cells), responses=[{"name": "y", **response}])


def test_the_piston_rings_give_the_published_indices_and_signals(reference_data):
    table = clean_table(reference_data / "plant/piston_rings.csv")
    [trial] = analyse("capability", table, **RINGS, exclude_rows=list(range(126, 201))).result.responses
    [later] = analyse("capability", table, **RINGS, baseline=25).result.responses
    for found in (trial, later):
        assert [found.cp, found.cpk, found.pp, found.ppk] == pytest.approx(
            [1.703, 1.663, 1.655, 1.616], abs=6e-4
        )
    assert trial.stable
    assert not later.stable
    assert later.control_chart.level.out == ["37", "38", "39"]
    assert not analyse("capability", table, **RINGS).result.responses[0].stable


def test_the_chart_constants_are_the_tabled_ones():
    assert [*range_moments(2), *range_moments(10)] == pytest.approx([1.128, 0.853, 3.078, 0.797], abs=6e-4)
    assert sd_moments(25)[0] == pytest.approx(0.9896, abs=1e-4)


def test_single_parts_follow_the_textbook_formulas():
    found, sd = study(NORMAL, False, lower=6, upper=13), NORMAL.std(ddof=1)
    assert found.cp == pytest.approx(7 / 6 / (np.abs(np.diff(NORMAL)).mean() / 1.12838), rel=1e-4)
    exact = 7 / 6 / sd * np.sqrt(stats.chi2.ppf([0.025, 0.975], 99) / 99)
    assert [found.pp_lower, found.pp_upper] == pytest.approx(exact, rel=0.005)
    fitted = stats.norm(NORMAL.mean(), sd)
    assert found.ppm == pytest.approx(1e6 * (fitted.cdf(6) + fitted.sf(13)))
    assert study(NORMAL, False, upper=13).cp is None


def test_columns_side_by_side_are_subgroups():
    wide = capability(
        dict(zip("abcde", NORMAL.reshape(-1, 5).T, strict=True)), columns=list("abcde"), upper=13
    )
    assert wide.result.responses[0].cpk == pytest.approx(study(NORMAL, True, upper=13).cpk)


def test_time_orders_the_rows():
    order = np.argsort(NORMAL)
    table = Table.of({"y": NORMAL[order], "t": order})
    assert analyse("capability", table, responses=["y"], time="t").result.responses[0].stable
    assert not analyse("capability", table, responses=["y"]).result.responses[0].stable


@pytest.mark.parametrize("shape", ["Lognormal, σ = 0.5", "Lognormal from 20"])
def test_skewed_parts_get_their_true_ppk(shape):
    median, covered, _ = coverage(SHAPES[shape], 30)
    assert median == pytest.approx(1, abs=0.1)
    assert covered >= 0.8


@given(st.floats(1e-6, 1e6), st.sampled_from([-1, 1]), st.integers(0, 100))
def test_units_and_direction_change_nothing(unit, sign, seed):
    y = np.random.default_rng(seed).lognormal(0, 0.6, 60) - 1
    limits = dict(zip(("lower", "upper"), sorted([-2 * sign * unit, 6 * sign * unit]), strict=True))
    plain, scaled = study(y, True, lower=-2, upper=6), study(sign * unit * y, True, **limits)
    assert [scaled.cpk, scaled.ppk, scaled.stable] == pytest.approx([plain.cpk, plain.ppk, plain.stable])


def test_a_limit_at_zero_is_no_limit_for_a_flatness():
    y = np.random.default_rng(3).lognormal(0, 0.6, 200)
    assert study(y, False, lower=0, upper=8).ppk == study(y, False, upper=8).ppk


def test_a_flatness_that_reads_zero_still_cannot_miss_a_limit_there():
    y = np.abs(np.random.default_rng(3).normal(0, 1, 200)).round(1)
    assert study(y, False, lower=0, upper=4).ppm == study(y, False, upper=4).ppm


def test_a_limit_at_a_physical_bound_is_no_limit():
    y = np.random.default_rng(3).uniform(0.1, 2, 20)
    plain = study(y, False, upper=4).ppk
    assert study(y, False, lower=0, upper=4).ppk < plain
    assert study(y, False, lower=0, minimum=0, upper=4).ppk == plain
    assert study(100 - y, False, lower=96, upper=100, maximum=100).ppk == pytest.approx(plain)


def test_a_limit_below_zero_counts_though_every_part_is_above():
    assert study(np.random.default_rng(3).lognormal(0, 0.5, 200), False, lower=-1, upper=8).pp is not None


@pytest.mark.parametrize(
    "parts",
    [
        lambda rng: rng.uniform(9, 11, 150),
        lambda rng: rng.normal(10, 0.3, 150) + np.tile([-0.7, 0.7], 75),
        lambda rng: np.append(rng.normal(10, 1, 149), 100),
    ],
    ids=["tool wear", "two cavities", "a slipped decimal"],
)
def test_parts_without_skew_keep_the_textbook_pp(parts):
    samples = [parts(np.random.default_rng(seed)) for seed in range(20)]
    plain = [study(y, False, lower=7, upper=13).pp == pytest.approx(1 / y.std(ddof=1)) for y in samples]
    assert np.mean(plain) >= 0.8


def test_bounds_stand_for_their_tail():
    y = np.random.default_rng(4).normal(10, 1, 1000)
    outcome = capability({"y": ["<9.5" if value < 9.5 else value for value in y]}, upper=13)
    assert outcome.result.responses[0].ppk == pytest.approx(1, abs=0.07)
    assert "censored" in codes(outcome)


def test_ppm_is_not_below_what_was_counted():
    y = np.random.default_rng(5).normal(0, 1, 2000)
    y[100::200] = [8, -8] * 5
    outcome = capability({"y": y}, lower=-6, upper=6)
    assert outcome.result.responses[0].ppm == pytest.approx(5000)
    assert {"tail_too_thin", "unstable"} <= codes(outcome)


@pytest.mark.parametrize("grouped", [False, True])
def test_a_stable_process_is_seldom_called_unstable_and_a_step_is_found(grouped):
    assert alarms("None", grouped, 60) <= 0.1
    assert alarms("A step of 1 sd half-way", grouped, 20) >= 0.9


def test_subgroups_without_variation_have_no_cpk():
    found = study(np.repeat([1.0, 2, 3, 2], 5), True, upper=9)
    assert (found.cpk, found.stable) == (None, None)
    assert found.ppk > 0


@pytest.mark.parametrize(
    ("values", "options", "code"),
    [
        ([1, 2], {}, "too_few_runs"),
        ([1, 1, 1], {}, "constant_response"),
        ([0, 1, 0, 0], {}, "bad_option"),
        (["a", "b", "c"], {}, "not_numeric"),
        ([0, 1, 2], {"transform": "log"}, "bad_transform"),
    ],
)
def test_what_cannot_be_judged_is_refused(values, options, code):
    with pytest.raises(InputError) as refusal:
        capability({"y": values}, **options)
    assert refusal.value.code == code


def test_heavy_tails_are_not_taken_for_normal_ones():
    rng, true = np.random.default_rng(0), 2e6 * stats.t.sf(6, 5)
    outcomes = [capability({"y": 10 + rng.standard_t(5, 500)}, lower=4, upper=16) for _ in range(20)]
    found = [each.result.responses[0] for each in outcomes]
    assert sum("heavy_tails" in codes(each) for each in outcomes) >= 17
    assert np.median([each.ppm for each in found]) == pytest.approx(true, rel=0.6)
    assert sum(each.ppm_lower < true < each.ppm_upper for each in found) >= 16


def test_the_interval_allows_for_heavy_tails_that_few_parts_only_hint_at():
    assert coverage(stats.t(5, 20), 25)[1] >= 0.8


@pytest.mark.parametrize("stated", [{}, {"resolution": 2}])
def test_a_coarse_gauge_adds_nothing_to_the_sd(stated):
    readings = 2 * np.round(np.random.default_rng(1).normal(10.3, 1, 4000) / 2)
    mean, sd = stats.norm.fit(stats.CensoredData.interval_censored(readings - 1, readings + 1))
    outcome = capability({"y": readings}, upper=13.3, **stated)
    [found] = outcome.result.responses
    assert (found.sd, found.ppk) == pytest.approx((sd, (13.3 - mean) / 3 / sd), rel=0.005)
    assert found.ppk_lower < 1 < found.ppk_upper and found.cpk_lower < 1 < found.cpk_upper and found.stable
    assert ("resolution_found" in codes(outcome)) == (not stated)
    assert study(readings, False, upper=13.3, resolution=0).ppk < 0.9


def test_readings_on_two_marks_do_not_pass_for_a_capable_process():
    readings = 4 * np.round(np.random.default_rng(1).normal(8.3, 0.8, 125) / 4)
    assert len(set(readings)) == 2 and study(readings, False, upper=10.7, resolution=0).ppk > 1.33
    assert study(readings, False, upper=10.7).ppk == pytest.approx(1, abs=0.2)
    with pytest.raises(InputError, match="cannot be 10"):
        study(readings, False, upper=10.5, resolution=10)
