import pytest

from setpoint.models_core.domain.units import need_conversion, units_differ


@pytest.mark.parametrize(
    "spellings",
    [
        ["°C", "℃", "deg C", "degC", "C", "Celsius", "degrees Celsius", "Grad C", "ºC", "摄氏度"],
        ["s", "sec", "Sek.", "seconds", "秒"],
        ["µm", "μm", "um", "microns", "micrometres"],
        ["MPa", "N/mm²", "N/mm^2", "mpa"],
        ["rpm", "RPM", "1/min", "U/min", "min⁻¹"],
        ["g/cm³", "g/ml", "grams per cc"],
        ["N·m", "Nm", "N m"],
        ["%", "percent", "wt.%"],
    ],
)
def test_spellings_of_one_unit(spellings):
    assert not any(units_differ(spellings[0], other) for other in spellings)


@pytest.mark.parametrize(
    "units", ["°C °F", "°C K", "s ms", "min h", "mm in", "bar psi", "mΩ MΩ", "mm/s m/min", "% ppm", "mm m"]
)
def test_units_of_one_quantity(units):
    assert need_conversion(*units.split())


def test_units_that_say_too_little_or_are_of_other_quantities():
    assert not any(units_differ("°C", vague) for vague in (None, "", "-", "degrees"))
    assert units_differ("mm", "A") and units_differ("HRC", "HV") and not need_conversion("mm", "A")
