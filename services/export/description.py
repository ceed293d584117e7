"""What an export says of itself, and the names that code gives to users' factors and responses."""

import re
import textwrap
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version

from setpoint.models_core.domain.space import Factor
from setpoint.models_core.domain.units import unit_beside
from setpoint.models_core.export.program import AGREEMENT, Omission, Output, Program
from setpoint.models_core.export.scales import OPEN
from setpoint.models_core.model.scale import PassFail
from setpoint.models_core.model.transform import Power

# With its prefix and a number, a name then stays within the 32 characters that the strictest PLCs tell apart.
LONGEST_WORD = 20
# Letters that are not a plain one with an accent.
_LATIN = str.maketrans({"μ": "u", "ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
# Each field's prefix in code, and its words. No language reserves a word that starts with one of these prefixes.
FIELDS = {
    "mean": ("mean", "mean"),
    "sd": ("sd", "part-to-part sd"),
    "prediction_lower": ("lower", "lower end of the 95% prediction interval"),
    "prediction_upper": ("upper", "upper end of the 95% prediction interval"),
    "probability": ("chance", "chance of being within its limits"),
}
OVERALL = {
    "probability": "chance that every response is within its limits",
    "extrapolated": "flag for a setting outside the tested ranges or region, where the model is a guess",
}


@dataclass(frozen=True)
class Description:
    """`name` starts the global names in code. Its sentences hold users' text as it is: see `comment`."""

    program: Program
    model_id: str
    name: str

    @property
    def factors(self) -> tuple[Factor, ...]:
        return self.program.model.space.factors

    @cached_property
    def input_names(self) -> list[str]:
        return [f"in_{word}" for word in _words((each.name for each in self.factors), "factor")]

    @cached_property
    def output_names(self) -> list[str]:
        words = _words((spec.name for spec in self.program.model.specs), "response")
        return [
            each.field if each.response is None else f"{FIELDS[each.field][0]}_{words[each.response]}"
            for each in self.program.outputs
        ]

    def about_input(self, factor: Factor) -> str:
        return f"{_titled(factor.name, factor.unit)}: {self.tested(factor)}"

    def tested(self, factor: Factor) -> str:
        role = "a covariate, " * bool(factor.covariate)
        if factor.levels:
            return role + ", ".join(f'{place} is "{level}"' for place, level in enumerate(factor.levels))
        return f"{role}tested from {factor.low:.12g} to {factor.high:.12g}"

    def about_output(self, output: Output | Omission) -> str:
        if output.response is None:
            return OVERALL[output.field]
        spec = self.program.model.specs[output.response]
        is_share = output.field == "probability" or spec.is_pass_fail
        return f"{_titled(spec.name, None if is_share else spec.unit)}: {FIELDS[output.field][1]}"

    @property
    def title(self) -> str:
        return f'Process model "{self.model_id}", exported by Setpoint {version("setpoint")}.'

    def notes(self) -> Iterator[str]:
        program, model = self.program, self.program.model
        yield (
            "Every number is in the units of the data. The outputs are those of predict, to "
            f"{AGREEMENT:g} of their range. They only advise: keep your own interlocks."
        )
        if mixture := model.space.mixture:
            share = f"{100 * mixture.tolerance:.2g}%"
            yield f"In this mixture {mixture}. A setting that misses that by over {share} is not valid."
        yield from self._response_notes()
        if covariates := [f'"{each.name}"' for each in self.factors if each.covariate]:
            yield (
                f"Give today's value of {', '.join(covariates)}. The outputs are for that value, not across all "
                "those in the data."
            )
        if wandering := [f'"{each.name}" (sd {each.sd:.12g})' for each in model.factors if each.sd]:
            yield f"The outputs allow for the wander of {', '.join(wandering)} around the inputs."
        if program.ignored_wander:
            yield "The model's wander is left out: the outputs are for factors that are exactly at the inputs."
        for output in program.outputs:
            if output.loose:
                yield (
                    f"Agrees only to {output.tolerance:.1e}, since this fit magnifies rounding, in predict too: "
                    f"{self.about_output(output)}."
                )
        for omission in program.omissions:
            yield f"Left out: {self.about_output(omission)}, because {omission.reason}."
        yield from (f"From the fit: {notice.message}" for notice in model.notices)

    def _response_notes(self) -> Iterator[str]:
        for response in self.program.model.every_response:
            spec, scale = response.spec, response.scale
            if isinstance(scale, PassFail):
                share = "passes" if scale.counts_passes else "fails"
                yield f'The mean and interval of "{spec.name}" are the share of a lot that {share}.'
            elif spec.limited:
                ends = (("at least", spec.lower), ("at most", spec.upper))
                limits = " and ".join(f"{words} {end:.12g}" for words, end in ends if end is not None)
                yield f'A good part has "{spec.name}" {limits}{f" {spec.unit}" if spec.unit else ""}.'
            if isinstance(transform := getattr(scale, "transform", None), Power) and transform.power < 0:
                yield f'An upper end of {OPEN:g} for "{spec.name}" means that its interval is open.'
            if not response.errors.df:
                yield f'The runs leave nothing to estimate the noise of "{spec.name}" from, so it has only a mean.'


def _titled(name: str, unit: str | None) -> str:
    return f'"{name}" in {unit}' if unit_beside(name, unit) else f'"{name}"'


def _words(names: Iterable[str], fallback: str) -> list[str]:
    """In lower-case ASCII, and distinct: Structured Text ignores case, and allows no two underscores together."""
    words: list[str] = []
    for place, name in enumerate(names, 1):
        letters = unicodedata.normalize("NFKD", name).casefold().translate(_LATIN)
        unaccented = "".join(each for each in letters if not unicodedata.combining(each))
        word = _shortened(re.findall("[a-z0-9]+", unaccented))
        stem, number = word or fallback, place
        while not word or word in words:
            word, number = f"{stem}_{number}", number + 1
        words.append(word)
    return words


def _shortened(parts: list[str]) -> str:
    """The longest parts give up letters first, since a name's end or number often tells it from the next."""
    for most in range(LONGEST_WORD, 0, -1):
        word = "_".join(re.sub(f"([a-z]{{{most}}})[a-z]+", r"\1", part) for part in parts)
        if len(word) <= LONGEST_WORD:
            return word
    return word[-LONGEST_WORD:].lstrip("_")


def comment(text: str, opener: str, closer: str, indent: str = "") -> list[str]:
    """Lines of comment. Whatever could end one, splice a line, or start a trigraph or a pragma is written as <U+…>."""
    safe = re.sub(r"[*\\{}]|(?<=\?)\?|(?<=/)/|[^ -~]", _as_text, text)
    lines = textwrap.wrap(safe, 104 - len(indent), break_long_words=False, break_on_hyphens=False)
    return [f"{indent}{opener} {line} {closer}" for line in lines]


def _as_text(found: re.Match[str]) -> str:
    sign = found[0]
    return sign if not sign.isascii() and sign.isprintable() else f"<U+{ord(sign):04X}>"
