"""Units are never converted: they are compared, whatever their spelling, and shown beside values."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from itertools import combinations

from setpoint.models_core.domain.notices import InputError, name_key

LONGEST_UNIT = 50

# By quantity, its units between commas; each unit's spellings as `_plain` leaves them.
_SPELLINGS = {
    "temperature": "c oc celsius centigrade 摄氏, f of fahrenheit 华氏, k kelvin",
    "time": "μs us μsec usec microsecond, ms msec millisecond, s sec sek second sekunde sekunden 秒 秒钟, "
    "min mn minute minuten 分 分钟, h hr hour std stunde stunden 小时, d day tag tage 天",
    "length": "nm nanometer, μm um micron micrometer 微米, mm millimeter 毫米, cm centimeter 厘米, m meter 米, "
    'mil thou, in inch inches ", ft foot feet, å angstrom',
    "area": "mm2 sqmm, cm2 sqcm, m2 sqm, in2 sqin, ft2 sqft",
    "mass": "μg ug mcg, mg milligram 毫克, g gram gramm 克, kg kilogram 千克 公斤, t tonne, oz ounce, lb pound",
    "volume": "μl ul, ml cc cm3 ccm milliliter 毫升, l ltr dm3 liter 升, m3, gal gallon",
    "pressure": "pa pascal, mbar hpa millibar, kpa, bar barg, mpa n/mm2 兆帕, gpa, psi psig lb/in2 lbf/in2, ksi, "
    "kgf/cm2 kg/cm2, atm, torr mmhg, mtorr",
    "force": "cn, n newton 牛, dan, kn, kgf, lbf",
    "torque": "n*m, n*cm ncm, n*mm nmm, kn*m knm, lbf*ft lbfft lbft ftlb, lbf*in lbfin lbin inlb",
    "energy": "j joule, kj, wh, kwh",
    "rate": "rpm 1/min /min r/min u/min tr/min rev/min upm 转/分 转/分钟 转/min, hz 1/s /s hertz, khz",
    "turn": "rev r u 转",
    "share": "% percent pct prozent, ‰, ppm mg/kg, ppb",
    "viscosity": "cp mpas mpa*s centipoise, pas pa*s",
    "voltage": "mv, v volt vdc vac, kv",
    "current": "μa ua, ma, a amp ampere",
    "power": "mw, w watt, kw, megaw",
    "resistance": "mω mohm, ω ohm, kω kohm, megaω megaohm megohm",
    "count": "pcs pc piece part count ea stk stück 个 件",
}
_SHORT_FOR = {
    "lpm": "l/min",
    "gpm": "gal/min",
    "mpm": "m/min",
    "fpm": "ft/min",
    "ipm": "in/min",
    "gsm": "g/m2",
}
_KNOWN = {
    spelling: (quantity, unit.split()[0])
    for quantity, units in _SPELLINGS.items()
    for unit in units.split(", ")
    for spelling in unit.split()
}


def _plain(unit: str) -> str:
    text = unicodedata.normalize("NFKC", re.sub("[º˚]", "°", unit)).replace("−", "-").replace("**", "^")
    # Letter case tells only mega from milli, and the newton metre from the nanometre.
    text = re.sub(r"M(?=W$|Ω|[oO]hm)", "mega", re.sub(r"^Nm$", "N*m", text)).casefold()
    # 'kg m-3' is kg/m3, 'N-m' is N·m, and 'wt.-%' is a percentage whatever of.
    text = re.sub(r"[\s·⋅*]*([^\W\d]+)\^?-(\d)", lambda found: f"/{found[1]}{found[2].strip('1')}", text)
    text = re.sub(r"[·⋅-]", "*", re.sub(r"\bper\b", "/", text))
    text = re.sub(r"^[^/%]*%(\s*\(?[wvm]/[wvm]\)?|[^/]*)$", "%", text)
    text = re.sub(r"[\s._^°度()\[\]]|deg(rees?)?|grad", "", text)
    return _SHORT_FOR.get(text, text).replace("metre", "meter").replace("litre", "liter")


def _parts(unit: str) -> list[tuple[str, str]]:
    """The quantity and usual spelling of each part of a unit such as mm/s. An unknown part stands for itself."""
    plain = _plain(unit)
    parts = [plain] if plain in _KNOWN else re.findall(r"/|[^/*]+", plain)
    return [_KNOWN.get(part) or _KNOWN.get(part.removesuffix("s")) or (part, part) for part in parts]


def units_differ(one: str | None, other: str | None) -> bool:
    """'°C' and 'deg C' do not. No unit, a dash and bare degrees differ from none."""
    ones, others = (_parts((unit or "").strip("-")) for unit in (one, other))
    # A product, such as N·m, may be written without its sign.
    joined = {"".join(spelling for _, spelling in parts).replace("*", "") for parts in (ones, others)}
    return bool(ones and others) and len(joined) > 1


def need_conversion(one: str | None, other: str | None) -> bool:
    """Whether they are known to be two units of one quantity, as mm and inch are."""
    quantities = {tuple(quantity for quantity, _ in _parts(unit or "")) for unit in (one, other)}
    return len(quantities) == 1 and units_differ(one, other)


def can_be_added(units: Sequence[str | None]) -> bool:
    """Whether they could be amounts of one whole, as far as they are known."""
    is_temperature = any(quantity == "temperature" for unit in units for quantity, _ in _parts(unit or ""))
    return not is_temperature and not any(units_differ(*pair) for pair in combinations(set(units), 2))


def require_same_units(
    models: Mapping[str, str],
    others: Mapping[str, str],
    where: str = "this request",
    remedy: str = "give its values in the model's unit",
) -> None:
    """Both hold units by name: a model's, and those found `where` else."""
    units = {name_key(name): unit for name, unit in models.items()}
    for name, other in others.items():
        if need_conversion(unit := units.get(name_key(name)), other):
            raise InputError(
                "unit_differs",
                f"'{name}' is in {unit} in the model, but in {other} in {where}. Nothing is converted: {remedy}.",
            )


def unit_beside(name: str, unit: str | None) -> str | None:
    """The unit, unless the name ends in it, as "Zyklus (s)" does. "mass" does not end in seconds."""
    if not unit or re.search(rf"(?!(?<=[A-Za-z])[A-Za-z]){re.escape(unit)}\s*[)\]）]?\s*$", name):
        return None
    return unit


def with_unit(name: str, unit: str | None) -> str:
    return f"{name} ({unit})" if unit_beside(name, unit) else name


def amount(name: str, value: str, unit: str | None) -> str:
    """The value of `name` with its unit, to follow that name in a sentence."""
    return f"{value} {unit}" if unit_beside(name, unit) else value


def named_amount(name: str, value: str, unit: str | None) -> str:
    """Side by side, "zone 1" and "200" would read as 1 200."""
    between = " = " if re.search(r"\s\d+$", name) else " "
    return f"{name}{between}{amount(name, value, unit)}"
