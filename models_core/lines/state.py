"""All that a line remembers of its parts."""

from copy import copy
from dataclasses import dataclass, field
from typing import Literal

from setpoint.models_core.domain.arrays import StoredFloats
from setpoint.models_core.domain.spec import Stored
from setpoint.models_core.lines.bank import BankState
from setpoint.models_core.lines.specs import Alarm
from setpoint.models_core.lines.tails import Tail
from setpoint.models_core.lines.watch import Watch


@dataclass
class Lookout:
    """When next to search for a good setting: after `poor` parts in a row, and not before part `due`.

    `failed_at` is the part at which a search last found none.
    """

    poor: int = 0
    due: int = 0
    wait: int = 0
    failed_at: int = 0


@dataclass
class Memory:
    """`products` and `pairs` are (response, response): the mean product of two errors, and of how many parts.

    `setting` is the last part's, coded, and `given` lists the covariates that it gave. Its `astray` factors keep
    their earlier values.
    """

    bank: BankState
    watches: list[Watch]
    tails: list[Tail]
    products: StoredFloats
    pairs: StoredFloats
    setting: list[float] = field(default_factory=list)
    given: list[int] = field(default_factory=list)
    astray: list[int] = field(default_factory=list)
    lookout: Lookout = field(default_factory=Lookout)
    alarms: list[Alarm] = field(default_factory=list)

    def copy(self) -> "Memory":
        own = {name: copy(value) for name, value in vars(self).items()}
        own.update(
            bank=self.bank.copy(), watches=list(map(copy, self.watches)), tails=list(map(copy, self.tails))
        )
        return Memory(**own)


class LineState(Stored):
    """Plain numbers, as many after a million parts as after one. Nothing changes its `memory` in place."""

    format_version: Literal[1] = 1
    memory: Memory

    @property
    def part_count(self) -> int:
        return self.memory.bank.steps

    def __eq__(self, other: object) -> bool:
        return isinstance(other, LineState) and self.model_dump_json() == other.model_dump_json()
