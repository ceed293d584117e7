import pytest

from setpoint.models_core.domain.units import need_conversion, units_differ


@pytest.mark.parametrize(
    "spellings",
    [
        ["°C", "℃", "deg C", "degC", "C", "Celsius", "degrees Celsius", "Grad C", "ºC", "˚C", "oC", "摄氏度"],
        ["s", "sec", "Sek.", "seconds", "Sekunden", "秒"],
        ["µm", "μm", "um", "microns", "micrometres"],
        ["MPa", "N/mm²", "N/mm^2", "mpa"],
        ["rpm", "RPM", "1/min", "U/min", "min⁻¹", "tr/min", "转/分钟"],
        ["g/cm³", "g/ml", "grams per cc", "g cm-3", "g·cm⁻³"],
        ["l/min", "lpm", "L min-1"],
        ["µs", "us"],
        ["N·m", "Nm", "N m", "N-m"],
        ["%", "percent", "wt.%", "Gew.-%", "% w/w", "% (v/v)", "% r.F."],
    ],
)
def test_spellings_of_one_unit(spellings):
    assert not any(units_differ(spellings[0], other) for other in spellings)


@pytest.mark.parametrize(
    "units",
    [
        "°C °F",
        "°C K",
        "s ms",
        "min h",
        "mm in",
        "bar psi",
        "mΩ MΩ",
        "mm/s m/min",
        "% ppm",
        "mm m",
        "µs ms",
        "J kJ",
        "mm² cm²",
        "N·m Ncm",
        "%/min %/h",
        "lpm gpm",
        "Nm Ncm",
    ],
)
def test_units_of_one_quantity(units):
    assert need_conversion(*units.split())


def test_units_that_say_too_little_or_are_of_other_quantities():
    assert not any(units_differ("°C", vague) for vague in (None, "", "-", "degrees"))
    assert units_differ("mm", "A") and units_differ("HRC", "HV") and not need_conversion("mm", "A")
