# Sends a shop's events to Segment's batch call, as `track` calls.
# Try it: penstock test examples/segment --show-requests
apiVersion: penstock.dev/v1alpha1
kind: Pipe
metadata: {name: carts-to-segment, namespace: shop}
spec:
  source: {topics: [cart-events]}
  tombstones: Skip
  quality:
    # Segment answers 200 to an event without these, and then drops it.
    - name: has-a-user-and-a-name
      expect: value.?user.orValue("") != "" && value.?action.orValue("") != ""
      onFailure: DeadLetter
  sinks:
    - name: segment
      map:
        # Segment drops a messageId that it has seen, so a record that is sent twice counts once.
        - replace: |
            {"type": "track", "userId": value.user, "event": value.action, "properties": value.?details.orValue({}),
             "timestamp": timestamp, "messageId": [topic, string(partition), string(offset)].join("-")}
      batch: {maxRecords: 500, maxBytes: 450Ki}
      http:
        url: https://api.segment.io/v1/batch
        bodyExpression: '{"batch": records}'
        auth:
          basic:
            username: {secretKeyRef: {name: segment, key: write-key}}
            password: {secretKeyRef: {name: segment, key: empty}}
  deadLetter: {topic: cart-events.dead}
