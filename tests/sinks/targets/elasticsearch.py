import requests

from harness import unique
from targets.base import Delivery, Target


class Index:
    """The name of an index or data stream. Nothing has it until `create`, or the first write."""

    def __init__(self, cluster):
        self.cluster, self.name = cluster, unique("index")

    def call(self, method, path="", body=None):
        response = requests.request(method, f"{self.cluster}/{self.name}{path}", json=body, timeout=120)
        assert response.ok, response.text
        return response.json()

    def create(self):
        """Gives it a field `n` that must be a number."""
        mappings = {"dynamic": False, "properties": {"n": {"type": "long"}}}
        self.call("PUT", body={"settings": {"number_of_replicas": 0}, "mappings": mappings})
        return self

    def documents(self):
        """By id."""
        self.call("POST", "/_refresh")
        return {hit["_id"]: hit["_source"] for hit in self.call("GET", "/_search?size=10000")["hits"]["hits"]}


class OpenSearch(Target):
    keeps_history = False

    def __init__(self, request):
        super().__init__(request)
        self.index = Index(self.fixture("opensearch")).create()
        self.url = self.linked(self.index.cluster)

    def sink(self):
        return {"elasticsearch": {"url": self.url, "index": self.index.name}, "batch": {"maxRecords": 7}}

    def delivered(self):
        return [Delivery(key, value) for key, value in self.index.documents().items()]

    def untakeable(self):
        return {"n": "not a number"}

    def spoil(self):
        self.index.call("POST", "/_close")
        return "elasticsearch.index"

    def repair(self):
        self.index.call("POST", "/_open")
