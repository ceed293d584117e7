"""Every single surface. A line here puts it in the API, the ensembles and the conformance suite."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from setpoint.models_core.surfaces.kriging import KrigingSpec
from setpoint.models_core.surfaces.local_linear import LocalLinearSpec
from setpoint.models_core.surfaces.lssvr import LssvrSpec
from setpoint.models_core.surfaces.mrr1 import Mrr1Spec
from setpoint.models_core.surfaces.mrr2 import Mrr2Spec
from setpoint.models_core.surfaces.polynomial import PolynomialSpec
from setpoint.models_core.surfaces.rbf import RbfSpec

# fmt: off
SingleSpec = (
    PolynomialSpec
    | LocalLinearSpec
    | Mrr1Spec
    | Mrr2Spec
    | RbfSpec
    | KrigingSpec
    | LssvrSpec
)
# fmt: on


def _expand_name(value: Any) -> Any:
    if value in ("linear", "interactions", "quadratic"):
        return {"method": "polynomial", "order": value}
    return {"method": value} if isinstance(value, str) else value


# Lets a bare name stand for a method with its defaults.
ByName = BeforeValidator(_expand_name)
MemberSpec = Annotated[SingleSpec, Field(discriminator="method"), ByName]
