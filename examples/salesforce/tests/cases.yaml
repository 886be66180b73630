apiVersion: penstock.dev/v1alpha1
kind: PipeTest
metadata: {name: contacts-to-salesforce}
spec:
  cases:
    - name: a contact is upserted by its key
      record: &ana {key: C-7, value: {name: Ruiz, phone: "+34 600 000 000"}}
      reply: {body: [{id: 003xx000004TmiQ, success: true, created: true, errors: []}]}
      expect:
        request:
          method: PATCH
          url: https://shop.my.salesforce.example/services/data/v62.0/composite/sobjects/Contact/Customer_Id__c
          body:
            allOrNone: false
            records: [{attributes: {type: Contact}, Customer_Id__c: C-7, LastName: Ruiz, Email: null}]
        outcome: Delivered
    - name: a tombstone deletes it, and it may be gone already
      record: {key: C/8, value: null}
      reply: {status: 404, body: [{errorCode: NOT_FOUND}]}
      expect:
        request:
          method: DELETE
          url: https://shop.my.salesforce.example/services/data/v62.0/sobjects/Contact/Customer_Id__c/C%2F8
          body: null
        outcome: Delivered
    - name: a locked row is tried again
      record: *ana
      reply: {body: [{success: false, errors: [{statusCode: UNABLE_TO_LOCK_ROW}]}]}
      expect: {outcome: Outage}
    - name: a name that is too long is a dead letter
      record: *ana
      reply: {body: [{success: false, errors: [{statusCode: STRING_TOO_LONG, fields: [LastName]}]}]}
      expect: {outcome: BadRecord}
    - name: an exhausted quota is an outage
      record: *ana
      reply: {status: 403, body: [{errorCode: REQUEST_LIMIT_EXCEEDED}]}
      expect: {outcome: Outage}
    - name: an expired session renews the token
      record: *ana
      reply: {status: 401, body: [{errorCode: INVALID_SESSION_ID}]}
      expect: {outcome: Unauthorized}
    - name: a field that Salesforce lacks holds the Pipe
      record: *ana
      reply: {status: 400, body: [{errorCode: INVALID_FIELD}]}
      expect: {outcome: Misconfiguration}
