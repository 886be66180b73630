"""An HTTP sink with `onDelete` keeps one row for each key."""

from change_events import delete, insert, of_changes, update


def test_a_row_that_is_deleted_or_stops_passing_the_filter_is_deleted_once(penstock, kafka, topic, receiver):
    changes = [insert(1, listed=True), insert(2, listed=True), update(1, listed=False), *delete(2, listed=True)]
    kafka.produce(topic, changes)
    removal = {"method": "POST", "pathExpression": '["remove"]', "bodyExpression": '{"ids": [key.id]}'}
    http = {"url": receiver.url, "pathExpression": "[value.id]", "onDelete": removal}
    sink = {"name": "crm", "map": [{"keep": ["id"]}], "http": http}
    penstock.run_to_end(of_changes(topic, sink, filter="value.listed", tombstones="Send", ordering="Partition"))
    assert [(request.path, request.json()) for request in receiver.requests] == [
        ("/1", {"id": 1}),
        ("/2", {"id": 2}),
        ("/remove", {"ids": [1]}),
        ("/remove", {"ids": [2]}),
    ]
