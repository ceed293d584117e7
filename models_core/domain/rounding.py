"""A setting in the digits that are worth reading."""

import math
from collections.abc import Mapping

from setpoint.models_core.domain.mixture import Mixture
from setpoint.models_core.domain.spec import Setting


def rounded_to_range(value: float, span: float) -> float:
    """To about a thousandth of a factor's range, which must be positive."""
    return round(value, 3 - math.floor(math.log10(span))) + 0.0


def rounded_setting(setting: Setting, spans: Mapping[str, float], mixture: Mixture | None) -> Setting:
    """A factor without a span stays as it is, and a mixture still makes up its total."""
    rounded = {
        name: value if isinstance(value, str) or not spans.get(name) else rounded_to_range(value, spans[name])
        for name, value in setting.items()
    }
    if mixture and not mixture.rest:
        shares = {name: float(rounded[name]) for name in mixture.components}
        # The component that rounding moved most makes up the total. One on its steps was not moved.
        last = max(shares, key=lambda name: abs(shares[name] - float(setting[name])) * (shares[name] != 0))
        del shares[last]
        rounded[last] = round(mixture.total - sum(shares.values()), 12) + 0.0
    return rounded
