import json
from urllib.parse import unquote

from harness import unique
from targets.base import Delivery, Target


class Queue:
    def __init__(self, service, fifo):
        self.client, self.name, self._messages = service.client, unique("queue") + (".fifo" if fifo else ""), []
        self.create()

    def create(self):
        attributes = {"VisibilityTimeout": "600"} | ({"FifoQueue": "true"} if self.name.endswith(".fifo") else {})
        self.url = self.client.create_queue(QueueName=self.name, Attributes=attributes)["QueueUrl"]

    def messages(self):
        """Every message that the queue has held so far."""
        wanted = {"MaxNumberOfMessages": 10, "MessageAttributeNames": ["All"], "AttributeNames": ["All"]}
        while messages := self.client.receive_message(QueueUrl=self.url, **wanted).get("Messages"):
            self._messages += messages
            handles = [{"Id": str(n), "ReceiptHandle": it["ReceiptHandle"]} for n, it in enumerate(messages)]
            self.client.delete_message_batch(QueueUrl=self.url, Entries=handles)
        return self._messages


def attributes(message):
    return {name: attribute["StringValue"] for name, attribute in message["MessageAttributes"].items()}


class Sqs(Target):
    service: str

    def __init__(self, request):
        super().__init__(request)
        service = self.fixture(self.service)
        self.queue, self.endpoint = Queue(service, fifo=self.keeps_order), self.linked(service.url)

    def sink(self):
        return {"sqs": {"queueUrl": self.queue.url, "endpoint": self.endpoint, "timeout": "5m"}}

    def delivered(self):
        deliveries = []
        for message in self.queue.messages():
            value = json.loads(message["Body"])
            assert (value is None) == (attributes(message).get("Kafka-Tombstone") == "true")
            deliveries.append(Delivery(unquote(attributes(message)["Kafka-Key"]), value))
        return deliveries

    def spoil(self):
        self.queue.client.delete_queue(QueueUrl=self.queue.url)
        return "sqs.queueUrl"

    def repair(self):
        self.queue.create()


class ElasticMqFifo(Sqs):
    service = "elasticmq"

    def untakeable(self):
        """Within SQS's limit but over ElasticMQ's, which fails the whole batch for it."""
        return {"note": "x" * 500_000}


class MotoStandard(Sqs):
    service = "moto"
    keeps_order = False

    def untakeable(self):
        return {"note": "x" * (1 << 20)}
