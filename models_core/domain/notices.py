"""What the user should know, and input that cannot be used."""

from collections.abc import Iterable
from difflib import get_close_matches

from pydantic import BaseModel, ConfigDict, Field


class Notice(BaseModel):
    """Something to know before acting on a result."""

    model_config = ConfigDict(frozen=True)

    code: str = Field(description="Stable name of the condition.", examples=["lack_of_fit"])
    message: str = Field(description="The condition in plain words, with the remedy.")


class InputError(Exception):
    """Input that cannot be used. `detail` names the column, row or field, and the remedy."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(code, detail)
        self.code = code
        self.detail = detail

    def __str__(self) -> str:
        return self.detail


def listing(items: Iterable[object], most: int = 8) -> str:
    """'a, b and c', cut short after `most` items."""
    words = [str(item) for item in items]
    if len(words) > most:
        return f"{', '.join(words[:most])} and {len(words) - most} more"
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def quoted(names: Iterable[str], most: int = 8) -> str:
    return listing((f"'{name}'" for name in names), most)


def name_key(name: str) -> str:
    """Names match whatever their case and surrounding spaces."""
    return name.strip().casefold()


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists them."""
    by_key = {name_key(candidate): candidate for candidate in known}
    nearest = get_close_matches(name_key(name)[:200], by_key, n=1, cutoff=0.5)
    return f"Did you mean '{by_key[nearest[0]]}'?" if nearest else f"Choose from {quoted(by_key.values())}."


def find_name(name: str, known: list[str], what: str) -> int:
    """The position of `name` among `known`; an exact match wins over a loose one."""
    if name in known:
        return known.index(name)
    matches = [index for index, candidate in enumerate(known) if name_key(candidate) == name_key(name)]
    if len(matches) == 1:
        return matches[0]
    if matches:
        candidates = quoted(known[index] for index in matches)
        raise InputError(f"ambiguous_{what}", f"The {what} '{name}' could be {candidates}. Spell it exactly.")
    raise InputError(f"unknown_{what}", f"There is no {what} '{name}'. {suggestion(name, known)}")
