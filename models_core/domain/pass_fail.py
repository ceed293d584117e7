"""Which of a column's two labels is the failure."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.notices import InputError, listing, name_key, quoted, suggestion

# Each is matched in lower case, without spaces and punctuation: 'n.i.O.' is 'nio'.
_FAILING = re.compile(
    r"fail(s|ed|ure|ing)?|ng|nok|nc|ko|oos|outof(spec|tolerance)|offspec|scrap(ped)?|reject(s|ed)?|bad|rework(ed)?"
    r"|defect(s|ive)?|fault[y]?|leak(s|y|ed|ing|er)?|crack(s|ed)?|broken|damaged"
    r"|nio|ausschuss|schlecht|fehler(haft)?|defekt|undicht|nacharbeit|rebut|rejeté|mauvais|défaut"
    r"|rechaz(o|ado)|malo?|defectuoso|scarto|reprovado|брак|不良品?|废品|报废|失败|불량|[✗✘❌×]"
)
_PASSING = re.compile(
    r"pass(es|ed|ing)?|ok(ay)?|good|go|accept(ed|able)?|conform(s|ing|e)?|(with)?in(spec|tolerance)|onspec"
    r"|approved|io|inordnung|gut(teil)?|bestanden|dicht|bon|bueno|buono|aprobado|aprovado|годен"
    r"|合格品?|良品?|通过|양품|합격|[✓✔✅○]"
)
_NEGATIONS = ("not", "non", "no", "un", "nicht", "kein", "不", "未", "无", "불", "не")
# Answers to the question that the column's name asks, as in `leak`: yes.
_YES = frozenset(("1", "yes", "y", "true", "t", "ja", "j", "wahr", "oui", "si", "sí", "是"))
_NO = frozenset(("0", "-1", "no", "n", "false", "f", "nein", "falsch", "non", "否"))


class Failures(NamedTuple):
    """`failed` is (n,): 1 for a failure, 0 for a pass and NaN where the label is missing."""

    failed: Floats
    fail: str
    guessed: bool
    """Nothing but its being the rarer label says that `fail` is the failure."""


def label_counts(labels: Sequence[str | None]) -> Counter[str]:
    """How often each label occurs. 'Fail' and 'FAIL' are one label, under its commonest spelling."""
    spellings = Counter(label for label in labels if label is not None)
    commonest: dict[str, str] = {}
    counts = Counter[str]()
    for label in sorted(spellings, key=lambda label: (-spellings[label], label)):
        counts[commonest.setdefault(name_key(label), label)] += spellings[label]
    return counts


def tally(counts: Counter[str]) -> str:
    """For messages: "'NG' (4) and 'OK' (20)"."""
    return listing(f"'{label}' ({count})" for label, count in sorted(counts.items())) or "no value"


def is_two_valued(labels: Sequence[str | None]) -> bool:
    return len({name_key(label) for label in set(labels) if label is not None}) == 2


def is_verdict(label: str) -> bool:
    """Whether a label says by itself that a part passed or failed."""
    return _means_failure(label) is not None


def names_passes(name: str) -> bool:
    """Whether a column's name says that it counts good parts, as `good parts` and `n_ok` do."""
    words = [word for word in re.split(r"[\W_]+", name) if word]
    meanings = {_means_failure(each) for each in (name, *words, *map("".join, pairwise(words)))}
    return False in meanings and True not in meanings


def later_failures(labels: Sequence[str | None], fail: str, name: str, passing: str | None = None) -> Floats:
    """As `Failures.failed`, for parts made after a model learnt that `fail` is the failure, and `passing` the pass.

    Any other word for either is one too. A label that says neither is a pass only if no other is known to be.
    """
    verdicts: dict[str, bool | None] = {}
    for label in label_counts(labels):
        if passing is not None and _says(label, passing):
            verdicts[label] = False
        else:
            verdicts[label] = _says(label, fail) or _means_failure(label)
    unclear = [label for label, verdict in verdicts.items() if verdict is None]
    if unclear and (
        passing is not None
        or len(unclear) > 1
        or False in verdicts.values()
        or (_number(unclear[0]) is None) != (_number(fail) is None)
    ):
        known = f"failure is '{fail}'" + ("" if passing is None else f", and its pass '{passing}'")
        raise InputError(
            "unknown_label",
            f"'{name}' holds {quoted(unclear)}, which may be a pass or a failure. The model's {known}.",
        )
    failed = {name_key(label): float(bool(verdict)) for label, verdict in verdicts.items()}
    return np.array([np.nan if label is None else failed[name_key(label)] for label in labels])


def read_failures(labels: Sequence[str | None], fail: str | None, name: str) -> Failures:
    """The failure is `fail`; else what the labels or the column's `name` say; else the rarer label.

    A single label is read too, as when no part failed, if `fail` or its own meaning settles it.
    """
    counts = label_counts(labels)
    if not 1 <= len(counts) <= 2:
        raise InputError(
            "too_many_labels" if counts else "one_class",
            f"'{name}' holds {tally(counts)}, but pass or fail needs exactly two labels. Correct or merge them.",
        )
    known = _by_meaning(list(counts), name) if fail is None else _requested(fail, list(counts))
    failing = _rarer(counts, name) if known is None else known
    key = name_key(failing)
    failed = np.array([np.nan if label is None else name_key(label) == key for label in labels], dtype=float)
    return Failures(failed, failing, known is None)


def _is_same(label: str, other: str) -> bool:
    return name_key(label) == name_key(other) or (
        _number(other) is not None and _number(other) == _number(label)
    )


def _says(label: str, known: str) -> bool:
    """A program may send true for 1 or yes. A lone letter is no such answer: 'F' may stand for a failure."""
    answers = {"true": _YES, "false": _NO}.get(name_key(label), frozenset()) - {"f", "t"}
    return _is_same(label, known) or name_key(known) in answers


def _requested(fail: str, labels: list[str]) -> str:
    for label in labels:
        if _is_same(label, fail):
            return label
    if len(labels) == 1 and not _means_failure(labels[0]):
        return fail
    raise InputError("unknown_label", f"There is no label '{fail}'. {suggestion(fail, labels)}")


def _by_meaning(labels: list[str], name: str) -> str | None:
    keys = [name_key(label) for label in labels]
    meanings = [_means_failure(label) for label in labels]
    asked = _means_failure(
        re.sub(r"(?i)^(is|has|was|part)[ _.-]|[ _.-](flag|part|yn|y/n)$|\(.*\)$", "", name)
    )
    if sorted(keys) == ["f", "p"]:
        meanings = [key == "f" for key in keys]
    elif asked is not None and set(keys) <= _YES | _NO:
        meanings = [(key in _YES) == asked for key in keys]
    if len(labels) == 1:
        return {True: labels[0], False: "1" if keys == ["0"] else "fail", None: None}[meanings[0]]
    if meanings[0] == meanings[1]:
        return None
    return labels[meanings.index(True) if True in meanings else meanings.index(None)]


def _means_failure(label: str) -> bool | None:
    """None if the label says neither."""
    word = re.sub(r"[\s._/?!'-]", "", unicodedata.normalize("NFKC", label).casefold())
    for negation in ("", *_NEGATIONS):
        if word.startswith(negation):
            rest = word.removeprefix(negation)
            if _FAILING.fullmatch(rest) or _PASSING.fullmatch(rest):
                return bool(_FAILING.fullmatch(rest)) != bool(negation)
    return None


def _rarer(counts: Counter[str], name: str) -> str:
    """Of equally common numbers, the larger. Among zeros and ones, one of which never occurs, that one."""
    if list(counts) in (["0"], ["1"]):
        return "1" if "0" in counts else "0"
    if len(counts) == 1:
        raise InputError(
            "fail_label_required", f"'{name}' holds only {tally(counts)}. Name the failing label (`fail`)."
        )
    if len(set(counts.values())) == 2:
        return min(counts, key=counts.__getitem__)
    if None not in map(_number, counts):
        return max(counts, key=float)
    raise InputError(
        "fail_label_required",
        f"In '{name}', {quoted(sorted(counts))} are equally common. Name the failing one (`fail`).",
    )


def _number(label: str) -> float | None:
    try:
        return float(label)
    except ValueError:
        return None
