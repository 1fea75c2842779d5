"""Offline reinforcement learning for controlled diffusions. Importing this registers the envs."""

from driftrl.envs.suite import register_suite

__version__ = "0.1.0"

register_suite()
