apiVersion: penstock.dev/v1alpha1
kind: PipeTest
metadata: {name: debezium-search}
spec:
  cases:
    - name: a new row is indexed without its cost
      record:
        key: {id: 1}
        value:
          op: c
          before: null
          after: &mug
            id: 1
            name: Mug
            description: null
            price: 19.90
            cost: 4.25
            updated_at: "2026-01-31T09:00:00.000000Z"
      expect:
        value: &document {id: 1, name: Mug, description: null, price: 19.90, updatedAt: "2026-01-31T09:00:00.000000Z"}

    - name: an update gives the row as it is now, less a new column
      record:
        key: {id: 1}
        value: {op: u, before: *mug, after: {<<: *mug, price: 17.50, supplier: Acme}}
      expect:
        value: {<<: *document, price: 17.50}

    - name: Kafka Connect's JSON gives real decimals and times
      record:
        key: {id: 1}
        value:
          schema:
            type: struct
            fields:
              - {field: op, type: string}
              - field: after
                type: struct
                fields:
                  - {field: id, type: int32}
                  - {field: name, type: string}
                  - {field: description, type: string, optional: true}
                  - {field: price, type: bytes, name: org.apache.kafka.connect.data.Decimal, parameters: {scale: "2"}}
                  - {field: updated_at, type: int64, name: io.debezium.time.MicroTimestamp}
          payload:
            op: r
            after: {id: 1, name: Mug, description: null, price: B8Y=, updated_at: 1769850000000000}
      expect: {value: *document}

    - name: a value that the database left out stays as it is stored
      record:
        key: {id: 1}
        value: {op: u, before: null, after: {<<: *mug, description: __debezium_unavailable_value}}
      expect:
        placement: {search: {unchanged: [description]}}

    - name: a delete deletes the document
      record:
        key: {id: 2}
        value: {op: d, before: {<<: *mug, id: 2}, after: null}
      expect: {sinks: [search], value: null}
