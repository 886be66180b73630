apiVersion: penstock.dev/v1alpha1
kind: PipeTest
metadata: {name: incidents-to-slack}
spec:
  cases:
    - name: a severe incident is posted, and its text stays text
      record: &severe {value: {severity: high, service: search, summary: "<!channel> p99 > 2 s"}}
      reply: {body: ok}
      expect:
        request: {method: POST, body: {text: "search: &lt;!channel&gt; p99 &gt; 2 s"}}
        outcome: Delivered
    - name: an archived channel holds the Pipe
      record: *severe
      reply: {status: 410, body: channel_is_archived}
      expect: {outcome: Misconfiguration}
    - {name: a minor one is not posted, record: {value: {severity: low}}, expect: {dropped: filter}}
