"""Options that take several values: repeated, or separated by commas."""

from collections.abc import Iterable


def words(values: Iterable[str]) -> list[str]:
    return [word for value in values for word in value.replace(",", " ").split()]


def numbers(option: str, values: Iterable[str]) -> list[float]:
    try:
        return [float(word) for word in words(values)]
    except ValueError as error:
        raise ValueError(f"{option} takes numbers separated by commas: {error}") from None


def rows(option: str, values: Iterable[str], width: int) -> list[list[float]]:
    flat = numbers(option, values)
    if not flat or len(flat) % width:
        raise ValueError(f"{option} takes numbers in groups of {width}, got {len(flat)} number(s)")
    return [flat[i : i + width] for i in range(0, len(flat), width)]
