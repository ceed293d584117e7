"""What an experiment is about, apart from its runs. It travels with a run sheet."""

from pydantic import Field

from setpoint.models_core.domain.constraints import MAX_CONSTRAINTS, Constraint
from setpoint.models_core.domain.factors import MAX_FACTORS, FactorSpec
from setpoint.models_core.domain.responses import MAX_RESPONSES, ResponseSpec
from setpoint.models_core.domain.spec import Name, Spec


class Definition(Spec):
    """The part of a request that stays the same from the plan to the last analysis."""

    factors: list[FactorSpec] = Field(max_length=MAX_FACTORS)
    responses: list[ResponseSpec] = Field(max_length=MAX_RESPONSES)
    constraints: list[Constraint] = Field(default_factory=list, max_length=MAX_CONSTRAINTS)
    block: Name | None = Field(None, description="The column of blocks, if the runs have several.")
    group: list[Name] | None = Field(None, description="The columns of whole plots or lots, if any.")

    @property
    def response_columns(self) -> list[str]:
        return [
            column for spec in self.responses if not spec.formula for column in spec.columns or [spec.name]
        ]

    @property
    def count_columns(self) -> list[str]:
        """Those that say out of how many parts failures are counted."""
        return list(dict.fromkeys(spec.out_of for spec in self.responses if spec.out_of))

    @property
    def units(self) -> dict[str, str]:
        """By column."""
        replicates = [
            (column, spec.unit) for spec in self.responses for column in spec.columns or [spec.name]
        ]
        pairs = [*((spec.name, spec.unit) for spec in self.factors), *replicates]
        return {column: unit for column, unit in pairs if unit}

    @property
    def levels(self) -> dict[str, list[str]]:
        """By categorical factor. Empty where they are not stated."""
        return {
            spec.name: spec.levels or ([spec.fixed] if isinstance(spec.fixed, str) else [])
            for spec in self.factors
            if spec.type == "categorical" or spec.levels or isinstance(spec.fixed, str)
        }


def units_of(*specs: FactorSpec | ResponseSpec) -> dict[str, str]:
    return {spec.name: spec.unit for spec in specs if spec.unit}
