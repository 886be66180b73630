"""Fakes of services that the tests cannot reach. Each follows the pages that it cites, and is a `Receiver`'s answer."""
