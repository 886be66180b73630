# Upserts leads into Marketo, which reports its limits, expired tokens and refused leads inside a 200.
# Try it: penstock test examples/marketo --show-requests
apiVersion: penstock.dev/v1alpha1
kind: Pipe
metadata: {name: leads-to-marketo, namespace: shop}
spec:
  source: {topics: [leads]}
  # Marketo deletes a lead only by its own id, which the topic does not have.
  tombstones: Skip
  sinks:
    - name: marketo
      # Marketo finds a lead by its address, so that is what order and uniqueKeys must go by.
      keyExpression: value.email.lowerAscii()
      map:
        - replace: '{"email": value.email, "lastName": value.?name, "company": value.?company.name}'
      batch: {maxRecords: 300, maxBytes: 900Ki, uniqueKeys: true}
      # A subscription may make 10 calls at once, and 100 in 20 seconds. This is at most 8,640 a day.
      maxInFlight: 4
      maxRequestsPerSecond: 0.1
      http:
        url: https://123-abc-456.mktorest.example/rest/v1/leads.json
        bodyExpression: '{"action": "createOrUpdate", "lookupField": "email", "input": records}'
        replyExpression: |
          status != 200 ? null
          : body.success ? body.result.map(r,
            r.status in ["created", "updated"] ? "Delivered"
            : r.reasons[0].code == "1022" ? "Outage"
            : r.reasons[0].code in ["1006", "1008", "1011"] ? "Misconfiguration"
            : "BadRecord")
          : body.errors[0].code in ["601", "602"] ? "Unauthorized"
          : body.errors[0].code in ["500", "502", "604", "606", "607", "608", "611", "614", "615", "713"] ? "Outage"
          : "Misconfiguration"
        timeout: 2m
        auth:
          oauth:
            tokenUrl: https://123-abc-456.mktorest.example/identity/oauth/token
            clientId: {secretKeyRef: {name: marketo, key: client-id}}
            clientSecret: {secretKeyRef: {name: marketo, key: client-secret}}
            clientAuth: Body
  deadLetter: {topic: leads.dead}
