"""What a sink's service must offer the contract suite."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import pytest

from harness import Link


@dataclass(frozen=True)
class Delivery:
    """A record as the service holds it. The value of a tombstone is None."""

    key: str
    value: Any


class Target(ABC):
    """A new, empty destination. Records have a text key and a value such as `{"key": "k1", "n": 7, "note": ""}`."""

    keeps_history = True  # Otherwise it holds each key's last value, and nothing for a deleted key.
    keeps_order = True
    link: Link

    def __init__(self, request: pytest.FixtureRequest) -> None:
        self.fixture = request.getfixturevalue

    def linked(self, url: str) -> str:
        """The URL of a link to the service, which `cut` cuts."""
        self.link = self.fixture("link_to")(url.removeprefix("http://"))
        return f"http://{self.link.address}"

    def cut(self) -> None:
        self.link.cut()

    def mend(self) -> None:
        self.link.mend()

    @abstractmethod
    def sink(self) -> dict[str, Any]:
        """The Pipe's sink, less its name."""

    @abstractmethod
    def delivered(self) -> list[Delivery]:
        """All that has arrived so far, in the order in which the service took it."""

    @abstractmethod
    def untakeable(self) -> Any:
        """A value that decodes, and that this destination can never take. It is under 2 MiB."""

    @abstractmethod
    def spoil(self) -> str:
        """Makes the service refuse this sink until `repair`. Returns the setting that status must name."""

    @abstractmethod
    def repair(self) -> None: ...
