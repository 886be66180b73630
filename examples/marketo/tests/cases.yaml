apiVersion: penstock.dev/v1alpha1
kind: PipeTest
metadata: {name: leads-to-marketo}
spec:
  cases:
    - name: a lead is upserted by its address
      record: &ana {value: {email: Ana@shop.example, name: Ruiz, company: {name: Olivar}}}
      reply: {body: {success: true, result: [{id: 50, status: created}]}}
      expect:
        placement: {marketo: {key: ana@shop.example}}
        request:
          body:
            action: createOrUpdate
            lookupField: email
            input: [{email: Ana@shop.example, lastName: Ruiz, company: Olivar}]
        outcome: Delivered
    - name: a skipped lead is a dead letter
      record: *ana
      reply: {body: {success: true, result: [{status: skipped, reasons: [{code: "1003"}]}]}}
      expect: {outcome: BadRecord}
    - name: an exhausted quota is an outage
      record: *ana
      reply: {body: {success: false, errors: [{code: "607"}]}}
      expect: {outcome: Outage}
    - name: an expired token is renewed
      record: *ana
      reply: {body: {success: false, errors: [{code: "602"}]}}
      expect: {outcome: Unauthorized}
    - name: a missing permission holds the Pipe
      record: *ana
      reply: {body: {success: false, errors: [{code: "603"}]}}
      expect: {outcome: Misconfiguration}
    - {name: a lead needs an address, record: {value: {name: Ruiz}}, expect: {bad: "no field `email`"}}
