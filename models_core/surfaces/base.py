"""What every response surface is: a frozen spec whose `fit` returns an immutable surface."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Self

from pydantic import BeforeValidator, Field, SerializeAsAny

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.notices import Notice
from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.domain.space import FactorSpace
from setpoint.models_core.domain.spec import Record, Spec, Stored
from setpoint.models_core.linear.residuals import Residuals


class Parameter(Record):
    """A tuned value, such as a bandwidth."""

    name: str
    value: float


class TuningCurve(Record):
    """The criterion that a parameter was chosen by."""

    parameter: str
    criterion: str
    values: list[float]
    scores: list[float]


class Tuning(Record):
    parameters: list[Parameter] = Field(default_factory=list)
    curve: TuningCurve | None = None


@dataclass(frozen=True)
class Estimate:
    """The surface's mean at each setting, and the variance of that estimate (without the noise)."""

    mean: Floats
    variance: Floats


class Surface(Stored):
    """A future part at x is Student's t on `df` around the mean, with scale² = variance + noise_variance.

    `df` is 0 when the data leave nothing to estimate the noise from. Subclasses narrow `form` to a literal,
    store plain numbers, and rebuild factorisations in cached properties.
    """

    forms: ClassVar[dict[str, type["Surface"]]] = {}

    form: str
    space: FactorSpace
    noise_variance: float
    df: float
    notices: tuple[Notice, ...] = ()
    # Set by the methods that choose among models: what was taken and why, and its out-of-fold error.
    choice: str | None = None
    cv_rmse: float | None = None

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        if isinstance(form := cls.model_fields["form"].default, str):
            Surface.forms[form] = cls

    @abstractmethod
    def predict(self, x: Floats) -> Estimate:
        """At a batch of coded settings, in memory that does not grow with batch size times runs."""

    @abstractmethod
    def residuals(self, sample: Sample) -> Residuals:
        """On the sample that it was fitted to."""

    def mean(self, x: Floats) -> Floats:
        """Override where the mean alone is much cheaper."""
        return self.predict(x).mean

    def tuning(self) -> Tuning:
        return Tuning()

    def errors(self, sample: Sample) -> Floats:
        """What the responses' correlation is estimated from. An interpolator has no ordinary residuals."""
        return self.residuals(sample).left_out


def _open_surface(state: Any) -> Any:
    return Surface.forms[state["form"]].model_validate(state) if isinstance(state, dict) else state


AnySurface = Annotated[SerializeAsAny[Surface], BeforeValidator(_open_surface)]


class SurfaceSpec(Spec):
    """Subclasses narrow `method` to a literal and are listed in the catalogue."""

    # The textbook methods assume even noise unless a spread surface is asked for; others follow the data.
    follows_spread: ClassVar[bool] = False

    method: str

    @abstractmethod
    def fit(self, sample: Sample) -> Surface:
        """Raises InputError, naming the response and the remedy, when the sample cannot support it."""

    def check(self, sample: Sample) -> None:
        """Raises at once what `fit` would raise about the size of the sample or the names in the spec."""

    @property
    def for_folds(self) -> Self:
        """The same method at the precision that its out-of-fold errors need."""
        return self

    @property
    def label(self) -> str:
        return self.method
