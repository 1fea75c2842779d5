"""Options that take several values: repeated, or separated by commas."""

from collections.abc import Iterable


def words(values: Iterable[str]) -> list[str]:
    return [word for value in values for word in value.replace(",", " ").split()]


def numbers(option: str, values: Iterable[str]) -> list[float]:
    try:
        return [float(word) for word in words(values)]
    except ValueError as error:
        raise ValueError(f"{option} takes numbers separated by commas: {error}") from None
