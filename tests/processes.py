"""Waiting for other processes, on a machine that may be busy."""

import time

import psutil


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return result


def ends(pid):
    """Where nothing reaps orphans, one that has ended stays a zombie."""

    def has_ended():
        try:
            return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return wait_for(has_ended, 30)
