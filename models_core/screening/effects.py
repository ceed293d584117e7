"""The effects of a small design as the textbook shows them: contrasts with Lenth's test, and means by level."""

from collections.abc import Collection, Iterator, Sequence
from itertools import chain, combinations, islice

import numpy as np
from pydantic import Field
from scipy.special import stdtr, stdtrit

from setpoint.models_core.domain.arrays import Floats
from setpoint.models_core.domain.sample import Sample
from setpoint.models_core.domain.spec import Cell, Record
from setpoint.models_core.linear.least_squares import at_centre
from setpoint.models_core.linear.support import has_centre_points, is_two_level
from setpoint.models_core.linear.terms import Basis, Term, is_square, term_label
from setpoint.models_core.surfaces.averaged import CLEAR, AveragedSurface

SIGNIFICANCE = 0.05
# Fewer contrasts cannot show their own noise.
LEAST_CONTRASTS = 7
MOST_CONTRASTS, MOST_TERMS_TRIED = 255, 3000
MOST_PLOTTED_LEVELS, MOST_INTERACTION_PLOTS = 6, 6


class Effect(Record):
    term: list[str] = Field(description="The factors that it multiplies.")
    label: str
    effect: float = Field(
        description="The mean at its high level less that at its low, given the terms before it."
    )
    t: float | None = Field(description="Over its pseudo standard error.")
    p_value: float | None = Field(description="Of Lenth's test.")
    active: bool = Field(description="Its factors are active, and it stands out from the noise.")
    aliases: list[str] = Field(
        description="Main effects and two-factor interactions that these runs cannot tell from it."
    )


class LevelMeans(Record):
    """The response's mean at each level of `factor`; for an interaction, with another factor held `at` a level."""

    factor: str
    levels: list[Cell]
    means: list[float]
    at: dict[str, Cell] = Field(default_factory=dict)


class Effects(Record):
    effects: list[Effect] = Field(
        default_factory=list, description="For a two-level design, the largest first."
    )
    pseudo_standard_error: float | None = Field(
        None, description="Lenth's, of an effect. It needs 8 settings."
    )
    margin_of_error: float | None = Field(
        None, description="The effect that Lenth's test calls significant at 5%."
    )
    level_means: list[LevelMeans] = Field(
        default_factory=list,
        description="For main-effect and interaction plots, where factors have few levels.",
    )


def effects_of(sample: Sample, averaged: AveragedSurface, active: Collection[int]) -> Effects:
    """`sample` holds the values to show, and `active` the factors that count."""
    if sample.space.components:
        # No component can move alone, so the means at its levels are not its effect.
        return Effects()
    strengths = averaged.strengths()
    clear = [term for term, strength in strengths.items() if strength > CLEAR and set(term) <= set(active)]
    means = list(
        _level_means(sample, [term for term in clear if len(set(term)) == 2][:MOST_INTERACTION_PLOTS])
    )
    corners = sample.rows(~at_centre(sample)) if has_centre_points(sample) else sample
    if not is_two_level(sample) or len(corners.points) > MOST_CONTRASTS + 1:
        return Effects(level_means=means)
    second = [term for term in strengths if len(term) == 2 and not is_square(term)]
    terms, columns, effects, standardised = _contrasts(corners, second)
    error = pseudo_standard_error(standardised) if len(terms) >= LEAST_CONTRASTS else 0
    t = standardised / (error or np.nan)
    p_values = 2 * stdtr(len(terms) / 3, -np.abs(t))
    low_order = [*((index,) for index in range(len(sample.space))), *second]
    alike = np.abs(columns.T @ _columns(corners, low_order)) > (1 - 1e-9) * len(columns)
    records = [
        Effect(
            term=[sample.space.names[index] for index in term],
            label=term_label(sample.space, term),
            effect=effects[at],
            t=t[at] if error else None,
            p_value=p_values[at] if error else None,
            active=set(term) <= set(active) and (term in clear or bool(p_values[at] < SIGNIFICANCE)),
            aliases=[
                term_label(sample.space, other)
                for other, same in zip(low_order, alike[at], strict=True)
                if same and other != term
            ],
        )
        for at, term in enumerate(terms)
    ]
    return Effects(
        effects=[records[at] for at in np.argsort(-np.abs(standardised).round(9), kind="stable")],
        pseudo_standard_error=error or None,
        margin_of_error=error * stdtrit(len(terms) / 3, 1 - SIGNIFICANCE / 2) if error else None,
        level_means=means,
    )


def pseudo_standard_error(effects: Floats) -> float:
    """Lenth's (1989): from the median effect, once the large ones are trimmed. 0 if most effects are."""
    sizes = np.abs(effects)
    small = sizes[sizes < 2.5 * 1.5 * np.median(sizes)]
    return 1.5 * float(np.median(small)) if len(small) and np.median(small) > 1e-10 * sizes.max() else 0.0


def _columns(sample: Sample, terms: list[Term]) -> Floats:
    return np.sign(Basis(sample.space, terms)(sample.points.x))


def _contrasts(sample: Sample, second: Sequence[Term]) -> tuple[list[Term], Floats, Floats, Floats]:
    """As many independent terms as there are settings, lowest order first, each made orthogonal to those before.

    Gives the terms, their columns, their effects, and those effects scaled to the variance of a balanced one.
    """
    by_name = np.argsort(sample.space.names).tolist()
    higher = (
        tuple(sorted(term)) for size in range(3, len(by_name) + 1) for term in combinations(by_name, size)
    )
    tried = list(islice(chain(((index,) for index in by_name), second, higher), MOST_TERMS_TRIED))
    columns, count = _columns(sample, tried), len(sample.points)
    rest, kept, effects, standardised = columns - columns.mean(axis=0), [], [], []
    while len(free := np.flatnonzero(np.einsum("ij,ij->j", rest, rest) > 1e-6)):
        contrast = rest[:, free[0]].copy()
        kept.append(free[0])
        effects.append(2 * (contrast @ sample.points.means) / (contrast @ contrast))
        standardised.append(effects[-1] * np.sqrt(contrast @ contrast / count))
        rest -= np.outer(contrast, contrast @ rest) / (contrast @ contrast)
    return [tried[at] for at in kept], columns[:, kept], np.array(effects), np.array(standardised)


def _level_means(sample: Sample, interactions: list[Term]) -> Iterator[LevelMeans]:
    factors, levels = sample.space.factors, [np.unique(column) for column in sample.x.T]
    if max(map(len, levels)) > MOST_PLOTTED_LEVELS:
        return

    def means(index: int, rows: Sample, at: dict[str, Cell]) -> LevelMeans:
        present, place = np.unique(rows.x[:, index], return_inverse=True)
        return LevelMeans(
            factor=factors[index].name,
            levels=[factors[index].decode(level) for level in present],
            means=(np.bincount(place, rows.y) / np.bincount(place)).tolist(),
            at=at,
        )

    yield from (means(index, sample, {}) for index in range(len(factors)))
    for index, other in interactions:
        for level in levels[other]:
            yield means(
                index,
                sample.rows(sample.x[:, other] == level),
                {factors[other].name: factors[other].decode(level)},
            )
