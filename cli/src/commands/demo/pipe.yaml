apiVersion: penstock.dev/v1alpha1
kind: Pipe
metadata: {name: orders}
spec:
  source: {topics: [orders]}
  filter: value.total > 0
  tombstones: Skip
  map:
    - remove: [email]
  sinks:
    - {name: partner, http: {url: "RECEIVER"}}
  deadLetter: {topic: orders.dead}
