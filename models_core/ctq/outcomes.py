"""The two kinds of outcome. Whatever differs between pass or fail and a measured number is here."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from setpoint.models_core.ctq.calibration import Calibration, RiskCalibration, ValueCalibration
from setpoint.models_core.ctq.lasso import Singles
from setpoint.models_core.ctq.performance import detection, detection_curves
from setpoint.models_core.ctq.regression import fit_logistic, logistic
from setpoint.models_core.ctq.results import HeldOutCurves, HeldOutPerformance, OutcomeDescription
from setpoint.models_core.ctq.scaling import ScaleName, fit_scale
from setpoint.models_core.domain.arrays import Flags, Floats, Ints

SMOTE_NEIGHBOURS = 5


@dataclass(frozen=True)
class PartOutcome(ABC):
    name: str
    y: Floats

    def rows(self, keep: Ints | Flags) -> Self:
        return replace(self, y=self.y[keep])

    @cached_property
    def members(self) -> list[Ints]:
        """The rows of each class."""
        return [np.flatnonzero(self.classes == label) for label in np.unique(self.classes)]

    @property
    def rarest(self) -> int:
        return min(map(len, self.members))

    @cached_property
    def weights(self) -> Floats:
        """They sum to 1, and each class has an equal share."""
        return 1 / (np.bincount(self.classes)[self.classes] * len(self.members))

    @property
    def z_scores(self) -> Floats:
        return fit_scale(self.y, "zscore").apply(self.y)

    @property
    @abstractmethod
    def classes(self) -> Ints: ...

    @property
    @abstractmethod
    def varies(self) -> bool:
        """There is enough variety to train or to test on."""

    @abstractmethod
    def standard(self, scale: ScaleName) -> Floats:
        """With weighted mean 0 and standard deviation 1."""

    @abstractmethod
    def regress(self, design: Floats, start: Floats | None) -> tuple[Floats, Floats, Floats]:
        """The coefficients, of which `start` is a guess; and each row's residual and variance."""

    @abstractmethod
    def score_line(self, design: Floats) -> tuple[Floats, bool]:
        """The coefficients of a regression that scores parts, and whether it gives log-odds."""

    @abstractmethod
    def flag_evidence(self, flags: Flags) -> Floats:
        """For each column of (n, m) flags, the |z| that its parts differ from the others in outcome."""

    @abstractmethod
    def oversample(self, x: Singles, seed: int) -> tuple[Singles, Self]: ...

    @abstractmethod
    def support_vector_machine(self, x: Floats, gamma: float) -> tuple[Any, float, float]:
        """A fitted machine, with the offset and the factor that bring its output to the scale of `y`."""

    @abstractmethod
    def calibrate(self, scores: Floats) -> Calibration: ...

    @abstractmethod
    def judge(
        self, scores: Floats, estimates: Floats | None, lots: Ints, false_alarm_rate: float
    ) -> HeldOutPerformance:
        """`estimates` are the calibrated scores, if there was anything to calibrate on."""

    @abstractmethod
    def curves(self, scores: Floats) -> HeldOutCurves: ...

    @abstractmethod
    def describe(self) -> OutcomeDescription: ...

    @abstractmethod
    def resemblance(self, column: Floats) -> tuple[bool, bool]:
        """Whether a column with no gaps restates the outcome, and whether it all but decides it."""


@dataclass(frozen=True)
class PassFail(PartOutcome):
    """`y` is 1 for a failure."""

    fail: str

    @cached_property
    def classes(self) -> Ints:
        return self.y.astype(np.intp)

    @property
    def varies(self) -> bool:
        return len(self.members) == 2 and self.rarest >= 2

    def standard(self, scale: ScaleName) -> Floats:
        return 2 * self.y - 1

    def regress(self, design: Floats, start: Floats | None) -> tuple[Floats, Floats, Floats]:
        coefficients = fit_logistic(design, self.y, ridge=1, start=start)
        risk = logistic(design @ coefficients)
        return coefficients, self.y - risk, risk * (1 - risk)

    def score_line(self, design: Floats) -> tuple[Floats, bool]:
        coefficients = fit_logistic(design, self.y, ridge=1)
        # Scores are as if the classes were equally common.
        coefficients[0] -= np.log(self.y.mean() / (1 - self.y.mean()))
        return coefficients, True

    def flag_evidence(self, flags: Flags) -> Floats:
        """The root of the G statistic: a score test overstates a few failures among a few parts."""
        flagged = np.array([flags[self.y == label].sum(axis=0, dtype=np.int32) for label in (0, 1)])
        sizes = np.bincount(self.classes, minlength=2)[:, None]
        counts = np.array([flagged, sizes - flagged])
        expected = counts.sum(axis=1, keepdims=True) * (sizes / len(self.y))
        terms = counts * np.log(np.maximum(counts, 1e-12) / np.maximum(expected, 1e-12))
        return np.sqrt(np.maximum(2 * terms.sum(axis=(0, 1)), 0))

    def oversample(self, x: Singles, seed: int) -> tuple[Singles, Self]:
        from imblearn.over_sampling import SMOTE

        smote = SMOTE(k_neighbors=min(SMOTE_NEIGHBOURS, self.rarest - 1), random_state=seed)
        balanced, classes = smote.fit_resample(x, self.classes)
        return balanced, replace(self, y=classes.astype(float))

    def support_vector_machine(self, x: Floats, gamma: float) -> tuple[Any, float, float]:
        from sklearn.svm import SVC

        return SVC(gamma=gamma, class_weight="balanced").fit(x, self.classes), 0.5, 0.5

    def calibrate(self, scores: Floats) -> Calibration:
        return RiskCalibration.fit(self.name, scores, self.y)

    def judge(
        self, scores: Floats, estimates: Floats | None, lots: Ints, false_alarm_rate: float
    ) -> HeldOutPerformance:
        alarms = scores > 0.5 if estimates is None else estimates > self.y.mean()
        return detection(self.y == 1, scores, alarms, lots, false_alarm_rate)

    def curves(self, scores: Floats) -> HeldOutCurves:
        return detection_curves(self.y == 1, scores)

    def describe(self) -> OutcomeDescription:
        counts = {"rows": len(self.y), "failures": int(self.y.sum())}
        return OutcomeDescription(name=self.name, fail=self.fail, failure_rate=self.y.mean(), **counts)

    def resemblance(self, column: Floats) -> tuple[bool, bool]:
        passed, failed = np.sort(column[self.y == 0]), np.sort(column[self.y == 1])
        if min(len(passed), len(failed)) < 2:
            return False, False
        gap = failed.sum() / len(failed) - passed.sum() / len(passed)
        low, high = (passed, failed) if gap >= 0 else (failed, passed)
        # A count of defects is 0 for every good part; a limit on a measurement leaves spread on both sides.
        counts_defects = low[-1] < high[0] and (low[0] == low[-1] or high[0] == high[-1])
        apart = low[-1 - len(low) // 50] < high[len(high) // 50]
        centred = column - column.sum() / len(column)
        explained = gap**2 * len(passed) * len(failed) / len(column)
        return counts_defects or explained > 0.95**2 * (centred @ centred), bool(apart)


@dataclass(frozen=True)
class MeasuredOutcome(PartOutcome):
    @cached_property
    def classes(self) -> Ints:
        return np.zeros(len(self.y), dtype=np.intp)

    @property
    def varies(self) -> bool:
        return len(self.y) >= 5 and bool(np.ptp(self.y) > 0)

    def standard(self, scale: ScaleName) -> Floats:
        return fit_scale(self.y, scale).apply(self.y)

    def regress(self, design: Floats, start: Floats | None) -> tuple[Floats, Floats, Floats]:
        # The columns are normal scores, so a skewed outcome must be too, or its curvature looks like a cause.
        y = self._normal_scores
        coefficients = np.linalg.lstsq(design, y)[0].astype(float)
        residuals = y - design @ coefficients
        variance = max(residuals @ residuals / (len(y) - design.shape[1]), 1e-6)
        return coefficients, residuals, np.full(len(y), variance)

    def score_line(self, design: Floats) -> tuple[Floats, bool]:
        return np.linalg.lstsq(design, self.y)[0].astype(float), False

    def flag_evidence(self, flags: Flags) -> Floats:
        y, shares = self._normal_scores, flags.mean(axis=0)
        return np.abs((y - y.mean()) @ flags) / np.sqrt(np.maximum(len(y) * shares * (1 - shares), 1e-12))

    def oversample(self, x: Singles, seed: int) -> tuple[Singles, Self]:
        return x, self

    def support_vector_machine(self, x: Floats, gamma: float) -> tuple[Any, float, float]:
        from sklearn.svm import SVR

        return SVR(gamma=gamma).fit(x, self.z_scores), self.y.mean(), self.y.std()

    def calibrate(self, scores: Floats) -> Calibration:
        return ValueCalibration.fit(self.name, scores, self.y)

    def judge(
        self, scores: Floats, estimates: Floats | None, lots: Ints, false_alarm_rate: float
    ) -> HeldOutPerformance:
        squared_error = np.mean((self.y - (scores if estimates is None else estimates)) ** 2)
        return HeldOutPerformance(r2=1 - squared_error / self.y.var(), rmse=np.sqrt(squared_error))

    def curves(self, scores: Floats) -> HeldOutCurves:
        return HeldOutCurves()

    def describe(self) -> OutcomeDescription:
        return OutcomeDescription(name=self.name, rows=len(self.y))

    def resemblance(self, column: Floats) -> tuple[bool, bool]:
        if not self.varies:
            return False, False
        steps = np.diff(column[self._order])
        correlation = _correlation(column, self.y)
        # A grade or a pass mark cut from the outcome never goes against it.
        graded = np.count_nonzero(steps) > 0 and (steps.min() >= 0 or steps.max() <= 0)
        return graded or correlation >= 0.9999, correlation >= 0.98

    @cached_property
    def _normal_scores(self) -> Floats:
        return self.standard("ranks")

    @cached_property
    def _order(self) -> Ints:
        return np.argsort(self.y, kind="stable")


def _correlation(column: Floats, y: Floats) -> float:
    a, b = column - column.mean(), y - y.mean()
    spread = np.sqrt(a @ a) * np.sqrt(b @ b)
    return abs(a @ b) / spread if spread else 0.0
