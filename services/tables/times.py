"""Dates and times in their common spellings."""

import re

import polars as pl

from setpoint.services.tables.options import DateOrder

LOOKS_LIKE_DATE = re.compile(
    r"\d{1,4}[-/.年]\d{1,2}[-/.月]\d{1,4}|\d{1,2}[-. ]*[A-Za-z]{3,9}[-. ]*\d{2,4}"
    r"|[A-Za-z]{3,9}\.? \d{1,2},? \d{4}"
)
_MONTHS = {
    name: str(number)
    for number, names in enumerate(
        (
            "jan",
            "feb",
            "mar mär mrz",
            "apr",
            "may mai",
            "jun",
            "jul",
            "aug",
            "sep",
            "oct okt",
            "nov",
            "dec dez",
        ),
        1,
    )
    for name in names.split()
}
_CLOCK = (
    r"(?:[t ,:]+(?<hour>\d{1,2}):(?<minute>\d\d)(?::(?<second>\d\d(?:[.,]\d+)?))? ?(?<half>[ap]m)?"
    r" ?(?:z|utc|(?<sign>[+-])(?<zone_hours>\d\d):?(?<zone_minutes>\d\d)?)?)?$"
)
_YEAR = r"(?<year>\d{4}|\d\d)"
_PLAIN_SPELLINGS = (
    r"(?<year>\d{4})[-/.年](?<month>\d\d?)[-/.月](?<day>\d\d?)日?",
    r"(?<day>\d\d?)\.(?<month>\d\d?)\.(?<year>\d{4})",
    r"(?<day>\d\d)\.(?<month>\d\d)\.(?<year>\d\d)",
    rf"(?<day>\d\d?)[-. ]*(?<month>[a-zä]{{3}})[a-z]*[-. ]*{_YEAR}",
    r"(?<month>[a-z]{3})[a-z]*\.? (?<day>\d\d?),? (?<year>\d{4})",
)
_BY_ORDER: dict[DateOrder, str] = {
    "day_first": rf"(?<day>\d\d?)[-/](?<month>\d\d?)[-/]{_YEAR}",
    "month_first": rf"(?<month>\d\d?)[-/](?<day>\d\d?)[-/]{_YEAR}",
}


def read_times(cells: pl.Series) -> dict[DateOrder, pl.Series]:
    """The cells under each order of day and month; null where they are no time. Zoned times become UTC."""
    lowered = cells.str.to_lowercase()
    times = pl.Series([None], dtype=pl.Datetime("us")).new_from_index(0, len(cells))
    for spelling in _PLAIN_SPELLINGS:
        times = _filled(times, lowered, spelling)
    return {order: _filled(times, lowered, spelling) for order, spelling in _BY_ORDER.items()}


def _filled(times: pl.Series, cells: pl.Series, spelling: str) -> pl.Series:
    pattern = f"^{spelling}{_CLOCK}"
    if times.null_count() == cells.null_count() or not cells.str.contains(pattern).any():
        return times
    parts = cells.str.extract_groups(pattern).struct.unnest()
    return times.fill_null(parts.select(_moment()).to_series())


def _moment() -> pl.Expr:
    def whole(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Int64, strict=False).fill_null(0)

    year, hour, half = whole("year"), whole("hour"), pl.col("half")
    year = pl.when(year < 70).then(year + 2000).when(year < 100).then(year + 1900).otherwise(year)
    day = pl.format("{}-{}-{}", year, pl.col("month").replace(_MONTHS), "day")
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm").cast(pl.Int64))
    zone = (60 * whole("zone_hours") + whole("zone_minutes")) * pl.when(pl.col("sign") == "-").then(
        -1
    ).otherwise(1)
    second = pl.col("second").str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)
    microseconds = ((60 * (60 * hour + whole("minute") - zone) + second) * 1e6).round().cast(pl.Int64)
    moment = day.str.to_datetime("%Y-%m-%d", time_unit="us", strict=False) + microseconds.cast(
        pl.Duration("us")
    )
    return pl.when((whole("hour") <= 24) & (whole("minute") < 60) & (second < 61)).then(moment)
