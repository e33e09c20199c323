"""Waiting for conditions."""

import time

# Generous, since several nodes share the machine. Only a test that fails pays for it.
TIMEOUT = 120


def wait_for(condition, what, timeout=TIMEOUT, interval=0.1):
    """Polls condition() until it is truthy, and returns that value. `what` completes "gave up waiting for ..."."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up after {timeout} s waiting for {what}; the last value was {value!r}")
        time.sleep(interval)
    return value


def holds_for(condition, what, seconds, interval=0.1):
    """Fails as soon as condition() is falsy within the next seconds: for showing that something does not happen."""
    __tracebackhide__ = True
    start = time.monotonic()
    while True:
        elapsed = time.monotonic() - start
        if not condition():
            raise AssertionError(f"after {elapsed:.1f} s it no longer held that {what}")
        if elapsed >= seconds:
            return
        time.sleep(interval)
