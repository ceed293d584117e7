"""What a Python caller holds (frames, arrays, tuples), as the tables and JSON that the service is sent."""

from collections import Counter
from io import BytesIO
from os import PathLike
from typing import Any, Protocol, TypeAlias

import polars as pl
from pydantic import ConfigDict, TypeAdapter

from setpoint.models_core.domain.notices import InputError, quoted

FilePath: TypeAlias = str | PathLike[str]

# A NaN is kept, so that validation refuses it. As null it would pass for "no limit".
_ANYTHING: TypeAdapter[Any] = TypeAdapter(Any, config=ConfigDict(ser_json_inf_nan="constants"))


class Frame(Protocol):
    """A pandas or Polars data frame. Neither is named, because pandas need not be installed."""

    @property
    def columns(self) -> Any: ...


def as_json(content: object) -> Any:
    return _ANYTHING.dump_python(content, mode="json", exclude_unset=True, fallback=_unpacked)


def _unpacked(value: Any) -> object:
    for method in ("tolist", "to_list"):
        if hasattr(value, method):
            return getattr(value, method)()
    if hasattr(value, "keys"):
        return dict(value)
    try:
        return list(value)
    except TypeError:
        raise InputError("invalid_request", f"A request cannot hold a {type(value).__name__}.") from None


def as_parquet(frame: Frame) -> bytes:
    as_polars(frame).write_parquet(buffer := BytesIO(), compression="uncompressed", statistics=False)
    return buffer.getvalue()


def as_polars(frame: Any) -> pl.DataFrame:
    if isinstance(frame, pl.DataFrame):
        return frame.with_columns(
            _text(cells.name, cells) for cells in frame if cells.dtype in (pl.Object, pl.Boolean)
        )
    if not (hasattr(frame, "iloc") and hasattr(frame, "columns")):
        raise InputError(
            "invalid_table",
            f"A table is a path, or a pandas or Polars DataFrame, not a {type(frame).__name__}.",
        )
    # An index with a name or with times is data; any other only numbers the rows.
    if frame.index.dtype.kind == "M" or any(name not in (None, *frame.columns) for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    names = [
        " ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name) for name in frame.columns
    ]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError("duplicate_name", f"The frame has two columns named {quoted(twice)}. Rename one.")
    return pl.DataFrame([_from_pandas(name, frame.iloc[:, place]) for place, name in enumerate(names)])


def _from_pandas(name: str, cells: Any) -> pl.Series:
    """`pl.from_pandas` needs PyArrow for text, and refuses a column of numbers with one `<0.05` in it."""
    if cells.dtype.kind == "M" and cells.dt.tz is not None:
        cells = cells.dt.tz_convert(None)
    if cells.dtype.kind in "iufMm" and (array := cells.to_numpy()).dtype != object:
        # Polars has no unit as coarse as seconds.
        return pl.Series(
            name, array.astype(f"{array.dtype.kind}8[us]") if array.dtype.kind in "Mm" else array
        )
    return _text(name, cells.astype(object).where(cells.notna(), None))


def _text(name: str, cells: Any) -> pl.Series:
    """The table reader finds the numbers and times in it again."""
    texts = [
        None if cell is None else str(cell).lower() if isinstance(cell, bool) else str(cell) for cell in cells
    ]
    return pl.Series(name, texts, dtype=pl.String)
