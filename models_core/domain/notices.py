"""What the user should know, and input that cannot be used."""

from collections.abc import Iterable
from difflib import get_close_matches

from pydantic import BaseModel, ConfigDict, Field, computed_field

# The findings that a summary must open with: the model cannot tell one setting from another.
LEADING = ("not_predictive", "no_effect", "inconclusive")
# Codes in the order of how much they should change the decision. A warning says that the answer may be of no use
# as it stands; a caution, that something needs checking; a note, what was found and already allowed for.
_UNLISTED = "*"
_BY_SEVERITY = {
    "warning": f"""{" ".join(LEADING)} no_predictive_power decides_outcome lots_split saturated no_window
        min_probability_not_met unreachable_limit low_probability extrapolated optimistic_probability off_target
        unstable tail_too_thin worse_in_future nothing_selected mostly_missing aliased_main_effects outside_ranges
        liberal_f_test""",
    "caution": f"""wild_value lack_of_fit curvature uneven_spread limited_by_shared_error no_value_region
        stray_setting outlier suspect_levels confounded_factors aliased_terms group_unused crossed_groups not_normal
        heavy_tails terms_dropped influential_run at_bound held_by_region terms_not_estimable not_validated few_parts
        few_runs {_UNLISTED}""",
    "note": """more_runs_will_not_help drift_found group_found shared_error spread_modelled mixture_found
        part_of_mixture type_found fail_label_assumed time_assumed group_assumed transform_found transform_suggested
        bounds_found resolution_found censored missing_response two_sided twin_difference rounded_to_steps
        constrained_hypercube near_replicates screened_on_subset no_lack_of_fit member_dropped method_not_scored
        loss_undefined no_curvature measured_outcome fewer_folds fewer_neighbours units_row rows_above_header
        other_sheets""",
}
_SEVERITIES = {code: severity for severity, codes in _BY_SEVERITY.items() for code in codes.split()}
_RANKS = {code: rank for rank, code in enumerate(_SEVERITIES)}


class Notice(BaseModel):
    """Something to know before acting on a result."""

    model_config = ConfigDict(frozen=True)

    code: str = Field(description="Stable name of the condition.", examples=["lack_of_fit"])
    message: str = Field(description="The condition in plain words, with the remedy.")

    @computed_field(  # type: ignore[prop-decorator]
        description="`warning`: the answer may be of no use as it stands. `caution`: check this before acting. "
        "`note`: what was found, and already allowed for."
    )
    @property
    def severity(self) -> str:
        return _SEVERITIES.get(self.code, _SEVERITIES[_UNLISTED])

    @property
    def labelled(self) -> str:
        return f"{self.severity.capitalize()} ({self.code}): {self.message}"


def ranked(notices: Iterable[Notice]) -> list[Notice]:
    """Each once, starting with the one that should change the decision most."""
    return sorted(dict.fromkeys(notices), key=lambda notice: _RANKS.get(notice.code, _RANKS[_UNLISTED]))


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
