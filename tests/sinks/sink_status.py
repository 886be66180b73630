"""Reads why a sidecar is stuck."""

from harness import eventually


def stuck(sidecar, kind):
    """Waits until status gives a cause of this class, and returns it."""

    def cause():
        causes = sidecar.status()["stuck"]
        assert kind in [cause["class"] for cause in causes], causes
        return next(cause for cause in causes if cause["class"] == kind)

    return eventually(cause, f"status shows a cause of class {kind}")
