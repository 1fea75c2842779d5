"""Judging a log, and a policy, without a simulator."""

from driftrl.evaluation.assessment import Verdict, assess
from driftrl.evaluation.inspection import inspect_log

__all__ = ["Verdict", "assess", "inspect_log"]
