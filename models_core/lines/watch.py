"""Watches one response's forecast errors: tells a wild value from a step, and finds shifts and scatter by CUSUM."""

from dataclasses import dataclass
from enum import Enum, auto
from math import log

from setpoint.models_core.lines.evidence import EXACT, Evidence, Moments

# In sigmas: an error that is set aside, and one on the next part that shows it to have been a step.
WILD, CONFIRMING = 4.0, 2.5
# The log-likelihood ratio that raises an alarm, on a line with one response.
THRESHOLD = 9.0
# From this ratio on a shift is suspected, and the reference that it is judged by stops learning.
SUSPICION = 1.0
# The scatter alarm is tuned to this ratio of variances. No squared error counts for more than the cap.
SCATTER, SQUARE_CAP = 4.0, 11.0
# Errors have heavier tails than a normal's, which the scatter's threshold allows for.
SCATTER_EXTRA = 1.0
# Wild values fade from memory at this rate. With more than so many in it, they are the process and not slips.
WILD_MEMORY, FREQUENT = 0.9, 2.2
# A step undoes the last one if it leaves less than this share of it.
RETURNED = 0.2
# After so many repeats of one reading it says nothing of the noise, and after so many the gauge seems stuck.
REPEATS, STUCK = 3, 15


class Finding(Enum):
    USUAL = auto()
    WILD = auto()
    SHIFT = auto()
    SCATTER = auto()
    QUIETER = auto()


@dataclass
class Watch:
    """`up`, `down`, `scatter` and `quiet` are CUSUMs. `held` is the gap of the part before, if that was set aside."""

    up: float = 0.0
    down: float = 0.0
    scatter: float = 0.0
    quiet: float = 0.0
    held: float = 0.0
    recent_wild: float = 0.0
    # The latest shift, in units of the noise.
    jump: float = 0.0
    count: int = 0
    count_in_lot: int = 0
    # The noise's scale before the scatter began to rise, and before a shift was suspected.
    calm_scale: float = 1.0
    scale_before: float = 1.0
    # The count at the latest shift or scatter.
    shifted_at: int = 0
    scattered_at: int = 0
    # The latest exact value, and how often in a row it has come again.
    value: float | None = None
    repeats: int = 0

    @property
    def suspects_shift(self) -> bool:
        return max(self.up, self.down) > SUSPICION

    def reference(self, forecast: Moments, scale: float) -> Moments:
        """Without what a suspected shift's own errors have added to the noise's `scale`."""
        if not self.suspects_shift:
            self.scale_before = scale
        return Moments(forecast.mean, forecast.variance * min(self.scale_before / scale, 1.0))

    def note_value(self, value: float | None) -> None:
        self.repeats = self.repeats + 1 if value is not None and value == self.value else 0
        self.value = value

    def see(self, evidence: Evidence, threshold: float) -> Finding:
        error, gap, held = evidence.error, evidence.gap, self.held
        self.count, self.count_in_lot, self.held = self.count + 1, self.count_in_lot + 1, 0.0
        self.recent_wild = WILD_MEMORY * self.recent_wild + (abs(error) > WILD)
        self.up, self.down = max(self.up + evidence.up, 0.0), max(self.down + evidence.down, 0.0)
        gain = (min(error * error, SQUARE_CAP) * (1 - 1 / SCATTER) - log(SCATTER)) / 2
        self.scatter = max(self.scatter + gain, 0.0)
        if held and abs(error) > CONFIRMING and 0.4 < gap / held < 2.5:
            return self._shift(gap)
        # The end of a short fault is a step too, however many wild values its start made.
        returns = not held and abs(gap + self.jump) < RETURNED * abs(self.jump)
        if abs(error) > WILD and (self.recent_wild < FREQUENT or returns):
            self.held = gap
            return Finding.WILD
        if max(self.up, self.down) > threshold:
            size = max(evidence.step, abs(gap)) if abs(error) > WILD else evidence.step
            return self._shift(size if self.up > self.down else -size)
        if self.scatter > threshold + SCATTER_EXTRA:
            self.scatter, self.scattered_at = 0.0, self.count
            return Finding.SCATTER
        if evidence.precision == EXACT and self.repeats < REPEATS:
            self.quiet = max(self.quiet + (log(SCATTER) - error * error * (SCATTER - 1)) / 2, 0.0)
        if self.quiet > THRESHOLD:
            self.quiet = 0.0
            return Finding.QUIETER
        return Finding.USUAL

    def _shift(self, jump: float) -> Finding:
        self.up = self.down = 0.0
        # The errors that the step made were no scatter.
        self.scatter = max(self.scatter - THRESHOLD * 0.8, 0.0)
        self.jump, self.shifted_at = jump, self.count
        return Finding.SHIFT
