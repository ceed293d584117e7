"""What a request says about the design that it wants."""

from typing import Literal, Self

from pydantic import Field, model_validator

from setpoint.models_core.domain.spec import Spec
from setpoint.models_core.linear.terms import Order

DesignType = Literal[
    "full_factorial",
    "fractional_factorial",
    "plackett_burman",
    "central_composite",
    "box_behnken",
    "definitive_screening",
    "latin_hypercube",
    "d_optimal",
    "i_optimal",
    "simplex_lattice",
    "simplex_centroid",
]
MAX_RUNS = 2000
MAX_DESIGN_FACTORS = 50
MAX_COEFFICIENTS = 300
MAX_SPLIT_PLOT_COEFFICIENTS = 150
MAX_WHOLE_PLOTS = 200
MAX_PARTS_PER_RUN = 10_000_000
USUAL_FAILURE_RATE = 0.1

OWN_OPTIONS: dict[str, DesignType] = {
    "levels": "full_factorial",
    "degree": "simplex_lattice",
    "resolution": "fractional_factorial",
    "axial": "central_composite",
    "alpha": "central_composite",
}


class DesignOptions(Spec):
    """Every option may be left out."""

    type: DesignType | None = Field(
        None, description="The kind of plan. Default: chosen for the factors and the runs that you can make."
    )
    runs: int | None = Field(
        None,
        ge=2,
        le=MAX_RUNS,
        description="The most runs that you can make, replicates and centre points included.",
        examples=[20],
    )
    order: Order | None = Field(
        None,
        description="The effects that the runs must be able to estimate. Default: what the design is meant for.",
    )
    total: float | None = Field(
        None, ge=1e-9, le=1e12, description="What a mixture's components add up to. Default: 1."
    )
    replicates: int = Field(1, ge=1, le=100, description="Times that each run is made, centre points aside.")
    centre_points: int | None = Field(
        None, ge=0, le=100, description="Runs at the centre, in each block. Default: the textbook's number."
    )
    blocks: int = Field(1, ge=1, le=64, description="Days, lots or machines that the runs are split among.")
    whole_plots: int | None = Field(
        None,
        ge=2,
        le=MAX_WHOLE_PLOTS,
        description="Times that the hard-to-change factors are set. Default: enough to test them.",
    )
    variance_ratio: float = Field(
        1, ge=0, le=100, description="The variance between whole plots that you expect, over that within one."
    )
    randomize: bool = Field(True, description="Shuffle the runs within each block and whole plot.")
    levels: int | None = Field(
        None, ge=2, le=20, description="Full factorial: levels of each numeric factor. Default: 2."
    )
    degree: int | None = Field(
        None,
        ge=1,
        le=10,
        description="Simplex lattice: each share is a multiple of one over this. Default: 2.",
    )
    resolution: int | None = Field(
        None, ge=3, le=8, description="Fractional factorial: the least resolution. Default: 4."
    )
    axial: Literal["rotatable", "orthogonal", "face_centred", "inscribed"] | None = Field(
        None,
        description="Central composite: where the axial runs go. Two kinds stay within the ranges "
        "(`face_centred`, `inscribed`). Default: as precise in every direction (`rotatable`), or with blocks, "
        "unaffected by them (`orthogonal`).",
    )
    alpha: float | None = Field(
        None,
        ge=0.1,
        le=10,
        description="Central composite: the axial distance in half-ranges, in place of a kind (`axial`).",
    )
    effect_size: float = Field(
        2,
        ge=0.01,
        le=100,
        description="For power: the change worth finding, in standard deviations of noise.",
    )
    failure_rate: float | None = Field(
        None,
        ge=1e-6,
        le=0.999999,
        description="For a pass/fail response: the share that you expect to fail. Default: one in ten.",
    )
    failure_change: float | None = Field(
        None,
        ge=1e-6,
        lt=1,
        description="The change in that share worth finding, half on each side of it. Default: as large as the share.",
    )
    parts_per_run: int | None = Field(
        None,
        ge=1,
        le=MAX_PARTS_PER_RUN,
        description="Parts passed or failed in each run. Default: enough for 80% power.",
    )

    @property
    def failure_rates(self) -> tuple[float, float]:
        """The expected rate and the change worth finding, defaults filled in."""
        rate = self.failure_rate or USUAL_FAILURE_RATE
        return rate, self.failure_change or min(rate, 1 - rate)

    @model_validator(mode="after")
    def _check_failure_rates(self) -> Self:
        rate, change = self.failure_rates
        if change >= (most := 2 * min(rate, 1 - rate)) - 1e-12:
            raise ValueError(f"About a failure rate of {rate:g}, 'failure_change' must be below {most:g}.")
        return self

    @model_validator(mode="after")
    def _check_options_apply(self) -> Self:
        for option, owner in OWN_OPTIONS.items():
            if getattr(self, option) is not None and self.type != owner:
                raise ValueError(f"The option '{option}' needs type '{owner}'.")
        if self.axial is not None and self.alpha is not None:
            raise ValueError("Give 'axial' or 'alpha', not both.")
        return self
