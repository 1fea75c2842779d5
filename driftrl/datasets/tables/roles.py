"""Which column of a table plays which part in a log."""

from collections.abc import Sequence
from dataclasses import dataclass

from driftrl.datasets.tables.columns import Column, find, matches
from driftrl.datasets.tables.expression import Expression


@dataclass(frozen=True)
class Roles:
    """The position of each column that plays a part."""

    states: list[int]
    actions: list[int]
    reward: int | Expression
    time: int | None
    episode: int | None
    terminal: int | None

    @classmethod
    def among(
        cls,
        names: list[str],
        states: Sequence[Column],
        actions: Sequence[Column],
        reward: Column | None,
        *optional: Column | None,
    ) -> Roles:
        x, u = ([find(names, column) for column in group] for group in (states, actions))
        if twice := [i for i in x + u if (x + u).count(i) > 1]:
            raise ValueError(f"the column {names[twice[0]]!r} is given twice as a state or action")
        others = [None if column is None else find(names, column) for column in optional]
        return cls(x, u, _reward(names, reward, [*x, *u, *others]), *others)

    @property
    def numeric(self) -> list[int]:
        reward = self.reward.columns if isinstance(self.reward, Expression) else [self.reward]
        terminal = [] if self.terminal is None else [self.terminal]
        return sorted({*self.states, *self.actions, *reward, *terminal})


def _reward(names: list[str], reward: Column | None, taken: list[int | None]) -> int | Expression:
    if reward is None or (isinstance(reward, str) and not matches(names, reward)):
        return Expression("0" if reward is None else reward, names)
    column = find(names, reward)
    if (
        isinstance(reward, str)
        and reward.strip() == str(column) != names[column]
        and column in taken
    ):
        raise ValueError(
            f"the reward {reward!r} may be a position or a constant; write {names[column]!r} for "
            f"the column, or {column}.0 for the constant"
        )
    return column
