"""What every response surface is: a frozen spec whose `fit` returns an immutable surface."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import BeforeValidator, Field, SerializeAsAny

from setpoint.models_core.domain.arrays import Flags, Floats, StoredFloats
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


# From the rows that are held out, to nearly the estimate there of a fit to the others.
LeavingOut = Callable[[Flags], Estimate]


class Validation(Stored):
    """By row that was held out: its y, the method's prediction with that one's scale, and the training rows' mean."""

    y: StoredFloats
    predicted: StoredFloats
    scale: StoredFloats
    plain: StoredFloats
    weights: StoredFloats

    def rmse(self, natural: Callable[[Floats], Floats] = np.asarray) -> tuple[float, float]:
        """Of the method and of the plain mean."""
        own, plain = (
            np.sqrt(np.average((natural(self.y) - natural(each)) ** 2, weights=self.weights))
            for each in (self.predicted, self.plain)
        )
        return float(own), float(plain)


class Surface(Stored):
    """A future part at x is Student's t on `df` around the mean, with scale² = variance + noise_variance.

    Error that rows share comes on top of that.
    `df` is 0 when the data leave nothing to estimate the noise from. Subclasses narrow `form` to a literal,
    store plain numbers, and rebuild factorisations in cached properties.
    """

    forms: ClassVar[dict[str, type["Surface"]]] = {}

    form: str
    space: FactorSpace
    noise_variance: float
    df: float
    notices: tuple[Notice, ...] = ()
    # Set by the methods that choose among models: what was taken and why, and how it did out of fold.
    choice: str | None = None
    validation: Validation | None = Field(None, exclude=True)

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        if isinstance(form := cls.model_fields["form"].default, str):
            Surface.forms[form] = cls

    @abstractmethod
    def predict(self, x: Floats) -> Estimate:
        """At a batch of coded settings, in memory that does not grow with batch size times runs."""

    @abstractmethod
    def covariance(self, x: Floats) -> Floats:
        """Of the mean's errors at (settings, factors), as (settings, settings). Its diagonal is `predict`'s."""

    @abstractmethod
    def residuals(self, sample: Sample) -> Residuals:
        """On the sample that it was fitted to."""

    def mean(self, x: Floats) -> Floats:
        """Override where the mean alone is much cheaper."""
        return self.predict(x).mean

    def leaving_out(self, sample: Sample) -> LeavingOut | None:
        """For the sample that it was fitted to, where there is a quicker way than fitting afresh."""
        return None

    def tuning(self) -> Tuning:
        return Tuning()

    def errors(self, sample: Sample) -> Floats:
        """What the responses' correlation is estimated from. An interpolator has no ordinary residuals."""
        return sample.y - self.mean(sample.x) if sample.shared else self.residuals(sample).left_out

    @property
    def rugged(self) -> bool:
        """Whether it may have many more peaks than a quadratic, so that a search must look for longer."""
        return True

    @property
    def shape(self) -> "Surface":
        """The surface that gives the mean, where another gives its errors."""
        return self


def _open_surface(state: Any) -> Any:
    return Surface.forms[state["form"]].model_validate(state) if isinstance(state, dict) else state


AnySurface = Annotated[SerializeAsAny[Surface], BeforeValidator(_open_surface)]


class SurfaceSpec(Spec):
    """Subclasses narrow `method` to a literal and are listed in the catalogue."""

    # The textbook methods take the response as the request gives it. The others also find its scale, its wild
    # values and its uneven noise.
    adaptive: ClassVar[bool] = False
    # Whether `fit` allows for a sample's shared error and known noise. If not, `fit_surface` does.
    generalised: ClassVar[bool] = False

    method: str

    @abstractmethod
    def fit(self, sample: Sample) -> Surface:
        """Raises InputError, naming the response and the remedy, when the sample cannot support it."""

    def check(self, sample: Sample) -> None:
        """Raises at once what `fit` would raise about the size of the sample or the names in the spec."""

    @property
    def label(self) -> str:
        return self.method
