# Keeps Salesforce's contacts equal to a topic: upserts by external id, 200 to a call, and deletes by external id.
# Try it: penstock test examples/salesforce --show-requests
apiVersion: penstock.dev/v1alpha1
kind: Pipe
metadata: {name: contacts-to-salesforce, namespace: shop}
spec:
  source: {topics: [contacts], key: {format: Text}}
  sinks:
    - name: salesforce
      map:
        # Salesforce keeps a field that is left out, so a missing email goes as null.
        - replace: |
            {"attributes": {"type": "Contact"}, "Customer_Id__c": key, "LastName": value.name, "Email": value.?email}
      # One external id twice in a call fails both records.
      batch: {maxRecords: 200, uniqueKeys: true}
      maxInFlight: 4
      # At most 17,280 calls a day, so that a replay cannot use up the whole organisation's quota.
      maxRequestsPerSecond: 0.2
      http:
        url: https://shop.my.salesforce.example/services/data/v62.0
        method: PATCH
        pathExpression: '"/composite/sobjects/Contact/Customer_Id__c"'
        bodyExpression: '{"allOrNone": false, "records": records}'
        onDelete: {pathExpression: '["sobjects", "Contact", "Customer_Id__c", key]'}
        replyExpression: |
          status == 200 ? body.map(r,
            r.success ? "Delivered"
            : r.errors.exists(e, e.statusCode in ["UNABLE_TO_LOCK_ROW", "STORAGE_LIMIT_EXCEEDED"]) ? "Outage"
            : "BadRecord")
          : status == 300 ? "BadRecord"
          : !(status in [400, 403]) ? null
          : body[0].errorCode in ["REQUEST_LIMIT_EXCEEDED", "UNABLE_TO_LOCK_ROW"] ? "Outage"
          : body[0].errorCode == "INVALID_FIELD" ? "Misconfiguration"
          : null
        timeout: 2m
        auth:
          oauth:
            tokenUrl: https://shop.my.salesforce.example/services/oauth2/token
            clientId: {secretKeyRef: {name: salesforce, key: client-id}}
            clientSecret: {secretKeyRef: {name: salesforce, key: client-secret}}
            clientAuth: Body
  deadLetter: {topic: contacts.dead}
