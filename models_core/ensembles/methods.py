"""Everything that a request's `model` may be."""

from typing import Annotated

from pydantic import Field

from models_core.ensembles.auto import AutoSpec
from models_core.ensembles.ensemble import EnsembleSpec
from models_core.surfaces.catalogue import ByName, SingleSpec

ModelSpec = Annotated[AutoSpec | SingleSpec | EnsembleSpec, Field(discriminator="method"), ByName]
