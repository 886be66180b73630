"""The benchmark's records: keyed page events of a web shop, as Confluent-framed Avro. The same on every run."""

import itertools
import random
import uuid
from typing import Any

from harness import Kafka, Registry

# Enough that no compressed batch holds the same event twice.
DISTINCT_EVENTS = 20_000

# Occurs once in each event's JSON, so a receiver can count events without parsing them.
MARKER = b'"event_id"'

WORDS = ["walnut", "desk", "linen", "curtain", "kettle", "crème", "brass", "mirror", "wool", "rug", '32"', "screen"]
CITIES = [("PT", "Évora"), ("FR", "Lyon"), ("DE", "Köln"), ("ES", "Bilbao")]
AGENT = "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0"


def record(name: str, /, **fields: Any) -> dict[str, Any]:
    return {"type": "record", "name": name, "fields": [{"name": n, "type": kind} for n, kind in fields.items()]}


SCHEMA = record(
    "PageEvent",
    event_id={"type": "string", "logicalType": "uuid"},
    time={"type": "long", "logicalType": "timestamp-millis"},
    kind={"type": "enum", "name": "Kind", "symbols": ["VIEW", "SEARCH", "CART", "BUY"]},
    customer=["null", "long"],
    session="string",
    page="string",
    came_from=["null", "string"],
    browser=record("Browser", agent="string", touch="boolean", width="int", height="int"),
    location=["null", record("Location", country="string", city="string", latitude="double", longitude="double")],
    basket={"type": "array", "items": record("Line", product="string", name="string", count="int", price="long")},
    labels={"type": "map", "values": "string"},
)


def event(chance: random.Random, number: int) -> dict[str, Any]:
    country, city = chance.choice(CITIES)
    latitude, longitude = round(chance.uniform(37, 54), 5), round(chance.uniform(-9, 14), 5)
    basket = [
        {
            "product": f"P{chance.randrange(10**8):08}",
            "name": " ".join(chance.sample(WORDS, 4)),
            "count": chance.randint(1, 5),
            "price": chance.randrange(100, 90_000),
        }
        for _ in range(chance.randint(0, 4))
    ]
    return {
        "event_id": str(uuid.UUID(bytes=chance.randbytes(16))),
        "time": 1_767_225_600_000 + 7 * number,
        "kind": chance.choices(["VIEW", "SEARCH", "CART", "BUY"], [12, 4, 3, 1])[0],
        "customer": chance.getrandbits(36) if number % 2 else None,
        "session": chance.randbytes(16).hex(),
        "page": f"https://store.example/{chance.choice(WORDS)}/products/{chance.randrange(10**9)}?view=grid",
        "came_from": "https://news.example/living/autumn" if number % 3 else None,
        "browser": {"agent": AGENT, "touch": number % 5 == 0, "width": 1440, "height": 900},
        "location": {"country": country, "city": city, "latitude": latitude, "longitude": longitude},
        "basket": basket,
        "labels": {"variant": f"v{chance.randrange(6)}", "release": "2026.14.2"},
    }


def fill(kafka: Kafka, registry: Registry, topic: str, count: int, compression: str, keys: int = 0) -> None:
    """Writes `count` events, keyed by their session or, if `keys` is given, by that many keys in turn."""
    chance, encode = random.Random(1), registry.avro(SCHEMA, f"{topic}-value")
    events = [event(chance, number) for number in range(min(count, DISTINCT_EVENTS))]
    pool = [(each["session"], encode(each)) for each in events]
    producer = kafka.producer({"compression.type": compression, "linger.ms": 100, "max.in.flight": 5})
    for number, (session, value) in zip(range(count), itertools.cycle(pool)):
        producer.produce(topic, value, f"key-{number % keys}" if keys else session)
        if number % DISTINCT_EVENTS == DISTINCT_EVENTS - 1:
            producer.flush()
    producer.flush()
    if (written := sum(kafka.ends(topic).values())) != count:
        raise SystemExit(f"{topic} holds {written} records instead of {count}")
