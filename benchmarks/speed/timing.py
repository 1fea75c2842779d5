"""CPU time of calls and of commands, and the peak memory of a process."""

import multiprocessing
import re
import resource
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

_REPEAT_WITHIN = 1.0  # seconds


def once(work, *args, **keywords):
    """The CPU seconds of one call, with those of the processes that it waits for; its result."""
    began = _clock()
    result = work(*args, **keywords)
    return _clock() - began, result


def best(work, *args, calls=1, **keywords):
    """CPU seconds a call, in the quickest of five rounds of `calls`; fewer if they are slow."""

    def one_round():
        for _ in range(calls):
            work(*args, **keywords)

    rounds = []
    while len(rounds) < 5 and sum(rounds) < _REPEAT_WITHIN:
        rounds.append(once(one_round)[0])
    return min(rounds) / calls


def _clock():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def python(*arguments):
    """The CPU seconds of a fresh interpreter."""
    return best(_run, [sys.executable, *arguments])


def command(line):
    """The CPU seconds of `driftrl LINE`."""
    return python("-m", "driftrl", *line.split())


def _run(arguments):
    ended = subprocess.run(arguments, capture_output=True, text=True)
    if ended.returncode:
        raise RuntimeError(f"{' '.join(arguments)} failed:\n{ended.stderr}")


def alone(work, *args):
    """The result of a call in a fresh process, and that whole process's peak in GiB. Linux only."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *args).result(), pool.submit(_peak).result()


def _peak():
    # getrusage would report the parent's peak, which a child inherits.
    return int(re.search(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())[1]) / 2**20
