"""The lack-of-fit rule: remove the largest set of factors whose loss causes no significant lack of fit."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from pydantic import Field

from setpoint.models_core.domain.notices import InputError, Notice
from setpoint.models_core.domain.parallel import parallel_map
from setpoint.models_core.domain.progress import Progress
from setpoint.models_core.gp.runs import Runs
from setpoint.models_core.screening.candidates import Candidates
from setpoint.models_core.screening.lack_of_fit import SIGNIFICANCE, LackOfFitTest, tuned_test
from setpoint.models_core.screening.replicates import require_pure_error
from setpoint.models_core.screening.results import RemovalStep, ScreenedFactor, Verdict
from setpoint.models_core.surfaces.kernel_smoother import Search, first_least
from setpoint.models_core.surfaces.lssvr import LssvrOptions

MOST_POINTS = 500
ENOUGH_DF = 15


class LackOfFitOptions(LssvrOptions):
    """The LS-SVR behind the lack-of-fit test."""

    retune: bool = Field(
        True,
        description="Tune the model again for each set of factors, or else keep the tuning on all of them.",
    )


class Removal:
    """Factors from `candidates` on, such as blocks, always stay."""

    def __init__(self, runs: Runs, candidates: int, search: Search, retune: bool) -> None:
        self._runs, self._candidates, self._search, self._retune = runs, candidates, search, retune
        self.full = tuned_test(runs, search, tolerance=float("inf"))

    def _on(self, kept: Sequence[int]) -> Runs:
        return self._runs.factors([*kept, *range(self._candidates, self._runs.factor_count)])

    def _each_dropped(self, test: LackOfFitTest, kept: Sequence[int]) -> list[LackOfFitTest]:
        return parallel_map(
            lambda gone: test.on(self._on([each for each in kept if each != gone])),
            kept,
            settings=len(self._runs),
        )

    def singly(self) -> list[LackOfFitTest]:
        """Without each factor in turn, at the full model's h² and γ."""
        return self._each_dropped(self.full, range(self._candidates))

    def path(self) -> Iterator[tuple[int, LackOfFitTest]]:
        """Drops the least missed factor until none is left: k²/2 fits, where all the sets would take 2ᵏ."""
        kept, test = list(range(self._candidates)), self.full
        while kept:
            tests = self._each_dropped(test, kept)
            place = first_least(np.array([self._loss(each) for each in tests]))
            test = tuned_test(tests[place].runs, self._search) if self._retune else tests[place]
            yield kept.pop(place), test

    def _loss(self, test: LackOfFitTest) -> float:
        if self._retune:
            return float(replace(test, ridge=self._search.ridges).left_out_error.min())
        return float(test.f)


def by_lack_of_fit(candidates: Candidates, options: LackOfFitOptions, progress: Progress) -> Verdict:
    removal = Removal(
        testable_runs(candidates), candidates.count, options.search(candidates.sample), options.retune
    )
    removed: list[int] = []
    order, steps, reduced = [], [], removal.full
    for gone, test in removal.path():
        order.append(gone)
        steps.append(RemovalStep(name=candidates.names[gone], p_value=test.adjusted_p_value))
        if test.adjusted_p_value >= SIGNIFICANCE:
            removed, reduced = order.copy(), test
        progress(len(order) / candidates.count)
    singly = removal.singly()
    ranking = sorted(
        range(candidates.count),
        key=lambda index: (index in removed, float(singly[index].adjusted_p_value), -float(singly[index].f)),
    )
    factors = [
        ScreenedFactor(
            name=candidates.names[index],
            significant=index not in removed,
            p_value=singly[index].adjusted_p_value,
        )
        for index in ranking
    ]
    notices = [_nothing_fits(candidates)] if reduced.adjusted_p_value < SIGNIFICANCE else []
    if removed and reduced.runs.pure_error_df < ENOUGH_DF:
        notices.append(_weak_test(candidates, reduced.runs.pure_error_df))
    return Verdict(factors, reduced.table(), notices, full_lack_of_fit=removal.full.table(), steps=steps)


def _nothing_fits(candidates: Candidates) -> Notice:
    message = (
        f"'{candidates.sample.name}' shows lack of fit even with every factor, so none can be shown to be "
        "removable. Look for a factor that is missing, or screen by weight of evidence (`rule: evidence`)."
    )
    return Notice(code="lack_of_fit", message=message)


def _weak_test(candidates: Candidates, df: int) -> Notice:
    message = (
        f"With only {df} repeat runs, the lack-of-fit test can miss even a large effect on "
        f"'{candidates.sample.name}'. Check by weight of evidence (`rule: evidence`) before dropping a factor."
    )
    return Notice(code="few_replicates", message=message)


def testable_runs(candidates: Candidates) -> Runs:
    runs = require_pure_error(candidates, "use `rule: evidence`, which needs no replicates")
    if len(runs) > MOST_POINTS:
        raise InputError(
            "too_many_runs",
            f"`rule: lack_of_fit` takes at most {MOST_POINTS} different settings, and "
            f"'{candidates.sample.name}' has {len(runs):,}. Use `rule: evidence`.",
        )
    return runs
