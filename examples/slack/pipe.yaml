# Posts severe incidents to a Slack channel. The webhook's URL is its password, so it comes from a Secret.
# Try it: penstock test examples/slack --show-requests
apiVersion: penstock.dev/v1alpha1
kind: Pipe
metadata: {name: incidents-to-slack, namespace: shop}
spec:
  source: {topics: [incidents]}
  filter: value.severity == "high"
  tombstones: Skip
  sinks:
    - name: slack
      map:
        - replace: '{"text": value.service + ": " + value.summary}'
        # Otherwise a record could write <!channel>, or disguise a link.
        - set: {text: 'value.text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")'}
      maxInFlight: 1
      maxRequestsPerSecond: 1
      http:
        urlFrom: {secretKeyRef: {name: slack, key: webhook-url}}
  deadLetter: {topic: incidents.dead}
