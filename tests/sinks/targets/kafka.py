from harness import unique
from harness.link import KafkaLink
from targets.base import Delivery, Target


class KafkaTopic(Target):
    def __init__(self, request):
        super().__init__(request)
        self.kafka, self.topic = self.fixture("kafka"), unique("copy")
        self.link = KafkaLink(self.kafka.address, self.fixture("host"))
        request.addfinalizer(self.link.cut)
        self.repair()

    def sink(self):
        return {"kafka": {"topic": self.topic, "kafka": {"bootstrapServers": self.link.address}}}

    def delivered(self):
        return [Delivery(it.key.decode(), it.value and it.json()) for it in self.kafka.read(self.topic)]

    def untakeable(self):
        return {"note": "x" * 200_000}

    def spoil(self):
        self.kafka.delete(self.topic)
        return "kafka.topic"

    def repair(self):
        # The limit holds for a batch as it is stored, so compression must not hide the record's size.
        self.kafka.topic(3, name=self.topic, config={"max.message.bytes": "100000", "compression.type": "uncompressed"})
