"""Silencing the notice that old Gym prints when d3rlpy imports it."""

from gym_notices.notices import notices  # type: ignore[import-untyped]


def mute_gym_notice() -> None:
    """For the processes that driftrl owns: its commands and their workers."""
    notices.clear()
