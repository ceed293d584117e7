"""When each alarm is raised and when it ends. One that stands is not raised again."""

from collections.abc import Callable
from math import log

import numpy as np
from scipy.special import fdtri

from setpoint.models_core.lines.baseline import Baseline
from setpoint.models_core.lines.specs import Alarm
from setpoint.models_core.lines.state import Memory
from setpoint.models_core.lines.watch import THRESHOLD, Finding
from setpoint.models_core.predictive.assessment import percent

SHIFT, SCATTER, NO_GOOD_SETTING, MISFIT = "shift", "scatter", "no_good_setting", "model_misfit"
# A shift or scatter stands for at least this many measured parts.
STANDS = 30
# Scatter is beyond the model at this ratio of variances, and past this quantile of what its runs allow.
LEAST_RATIO, QUANTILE = 2.25, 0.995
# Scatter ends within this ratio of what it was.
CALM = 1.3
# The model no longer fits when the bank is this sure.
SURE = 0.995
# A good setting is searched for after so many poor parts in a row. The wait between searches doubles up to the most.
POOR_PARTS, LEAST_WAIT, MOST_WAIT = 3, 4, 128
# `no_good_setting` ends when the scrap is this share of what is allowed, or has been within that for so many parts.
RECOVERED, RECOVERED_PARTS = 0.4, 200


class Alarms:
    """Changes `memory.alarms`, and gathers the new ones in `raised`. `part` is the id of the part in hand."""

    def __init__(self, baseline: Baseline, memory: Memory) -> None:
        self.raised: list[Alarm] = []
        self.part, self._memory, self._responses = "", memory, baseline.model.responses
        self._measurement = baseline.measurement
        self.threshold = THRESHOLD + log(len(self._responses))
        allowed = np.maximum(fdtri(100, [each.errors.df for each in self._responses], QUANTILE), LEAST_RATIO)
        self._allowed_scales = np.where(baseline.measurement, allowed, np.inf).tolist()

    def stands(self, code: str, name: str | None = None) -> bool:
        return any(alarm.code == code and alarm.response == name for alarm in self._memory.alarms)

    def _raise(self, code: str, name: str | None, message: str) -> None:
        if not self.stands(code, name):
            self.raised.append(Alarm(code=code, message=message, part=self.part, response=name))
            self._memory.alarms.append(self.raised[-1])

    def _end(self, code: str, name: str | None = None) -> None:
        self._memory.alarms = [
            each for each in self._memory.alarms if (each.code, each.response) != (code, name)
        ]

    def of_response(self, index: int, finding: Finding, scale: float, white: float, doubt: float) -> None:
        """`scale` is the variance that each part adds, over the model's noise, and `white` the part of that which no
        later part inherits. `doubt` is the chance that the model no longer fits.
        """
        watch, spec = self._memory.watches[index], self._responses[index].spec
        name, allowed = spec.name, self._allowed_scales[index]
        if finding is Finding.SHIFT:
            side = "up" if (watch.jump > 0) != spec.counts_passes else "down"
            message = (
                f"'{name}' has shifted {side}, by more than its drift and lots explain. The recipe follows it. "
                "Look for a cause in the tool, the material or the gauge."
            )
            self._raise(SHIFT, name, message)
        beyond = white > allowed and watch.count >= STANDS
        if beyond and not watch.scatter and not self.stands(SCATTER, name):
            # It did not rise from a calmer level, so it must fall well within the model to end.
            watch.calm_scale = max(allowed / (2 * CALM), 1.0)
        if finding is Finding.SCATTER or beyond:
            than = "the model allows" if beyond else "it did"
            message = f"'{name}' scatters more than {than}. No recipe can undo that: check the machine and the gauge."
            self._raise(SCATTER, name, message)
        if doubt > SURE:
            message = (
                f"'{name}' no longer answers to the settings as the model says. The recipe allows for what the "
                "parts show, but refit the model, with new runs if the settings have hardly varied."
            )
            self._raise(MISFIT, name, message)
        if self._memory.alarms and watch.count - watch.shifted_at >= STANDS and self.stands(SHIFT, name):
            self._end(SHIFT, name)
        if not (self._memory.alarms and self.stands(SCATTER, name)):
            if not watch.scatter:
                watch.calm_scale = min(scale, allowed / CALM**2)
        elif watch.count - watch.scattered_at >= STANDS and scale < CALM * watch.calm_scale:
            self._end(SCATTER, name)

    def of_line(self, chance: float, least: float, highest: Callable[[], float]) -> None:
        """`chance` is about that of the part's own setting. `highest` searches for that of the best one."""
        lookout, count = self._memory.lookout, self._memory.bank.steps
        lookout.poor = lookout.poor + 1 if chance < least else 0
        stands = self.stands(NO_GOOD_SETTING)
        if count < lookout.due or not (stands or lookout.poor >= POOR_PARTS):
            return
        rested = count - lookout.due > MOST_WAIT
        lookout.wait = LEAST_WAIT if rested else min(max(2 * lookout.wait, LEAST_WAIT), MOST_WAIT)
        lookout.due = count + lookout.wait
        if (best := highest()) < least:
            lookout.failed_at = count
            self._raise(NO_GOOD_SETTING, None, no_good_setting(best, least))
        elif 1 - best < RECOVERED * (1 - least) or count - lookout.failed_at >= RECOVERED_PARTS:
            self._end(NO_GOOD_SETTING)


def no_good_setting(best: float, least: float) -> str:
    return (
        f"No setting gives a good part with a chance of {100 * least:.4g}%; the best chance is {percent(best)}. "
        "Service the tool, check the lot, or widen the ranges."
    )
