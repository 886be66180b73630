"""Real services, a scriptable receiver and a runner, for tests that treat `penstock` as a black box."""

from harness.certificates import Authority, Identity
from harness.kafka import FLEETING_MEMBER, STEADY_MEMBER, Kafka, Record
from harness.link import Link
from harness.penstock import Penstock, Sidecar, pipe, secret, secret_ref
from harness.process import free_port, installed, missing, unique
from harness.receiver import HANG_UP, Receiver, Reply, Request
from harness.registry import Registry
from harness.waiting import PATIENCE, eventually, throughout

__all__ = [
    "FLEETING_MEMBER",
    "HANG_UP",
    "PATIENCE",
    "STEADY_MEMBER",
    "Authority",
    "Identity",
    "Kafka",
    "Link",
    "Penstock",
    "Receiver",
    "Record",
    "Registry",
    "Reply",
    "Request",
    "Sidecar",
    "eventually",
    "free_port",
    "installed",
    "missing",
    "pipe",
    "secret",
    "secret_ref",
    "throughout",
    "unique",
]
