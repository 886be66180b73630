import random
import time
from urllib.parse import unquote

from targets.base import Delivery, Target


class Http(Target):
    def __init__(self, request):
        super().__init__(request)
        self.receiver, self.is_spoilt = self.fixture("serve")(self.answer), False
        self.url = self.linked(self.receiver.url)

    def answer(self, request):
        time.sleep(random.uniform(0, 0.01))  # So that requests sent side by side overtake each other.
        if self.is_spoilt:
            return 401
        return 422 if self.untakeable() in request.records else 200

    def sink(self):
        return {"http": {"url": self.url, "timeout": "5m"}}

    def delivered(self):
        deliveries = []
        for request in self.receiver.accepted[:]:
            for value in request.records:
                assert (value is None) == (request.headers.get("Kafka-Tombstone") == "true")
                key = request.headers.get("Kafka-Key")
                deliveries.append(Delivery(unquote(key) if key else value["key"], value))
        return deliveries

    def untakeable(self):
        return {"refuse": "me"}

    def spoil(self):
        self.is_spoilt = True
        return "http.auth"

    def repair(self):
        self.is_spoilt = False


class HttpBatches(Http):
    def sink(self):
        return {**super().sink(), "batch": {"maxRecords": 7}}
