"""Everything that a request's `model` may be."""

from typing import Annotated

from pydantic import Field

from setpoint.models_core.surfaces.auto import AutoSpec
from setpoint.models_core.surfaces.catalogue import ByName, SingleSpec
from setpoint.models_core.surfaces.ensemble import EnsembleSpec

ModelSpec = Annotated[AutoSpec | SingleSpec | EnsembleSpec, Field(discriminator="method"), ByName]
