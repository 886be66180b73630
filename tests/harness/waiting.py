"""Waits on conditions instead of sleeping, so that a loaded machine is only slower."""

import inspect
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

# In seconds. Only a failing test waits this long, so it is far more than anything needs.
PATIENCE = 180


def eventually(condition: Callable[[], T | None], what: str = "", timeout: float = PATIENCE) -> T:
    """Returns the condition's first true result. A failed assertion or connection means "not yet"."""
    __tracebackhide__ = True
    deadline, pause = time.monotonic() + timeout, 0.02
    while True:
        try:
            if result := condition():
                return result
            last = repr(result)
        except (AssertionError, OSError) as error:
            last = f"{type(error).__name__}: {error}"
        if time.monotonic() > deadline:
            raise AssertionError(f"not within {timeout} s: {what or _source(condition)}\nlast result: {last}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.4)


def throughout(seconds: float, condition: Callable[[], object], what: str = "", pause: float = 0.2) -> None:
    """Fails as soon as the condition is false. For what must not happen."""
    __tracebackhide__ = True
    deadline = time.monotonic() + seconds
    while condition():
        if time.monotonic() > deadline:
            return
        time.sleep(pause)
    raise AssertionError(f"no longer true: {what or _source(condition)}")


def _source(condition: Callable[[], object]) -> str:
    return inspect.getsource(condition).strip() if inspect.isfunction(condition) else repr(condition)
