# Avro and Protobuf. `penstock check` refuses to remove or retype a field that a consumer lists.
apiVersion: penstock.dev/v1alpha1
kind: SchemaPolicy
metadata: {name: checkout, namespace: shop}
spec:
  owner: {team: checkout, contact: checkout@shop.example}
  compatibility: FULL_TRANSITIVE
  rules: {requireDocs: true}
  subjects:
    - name: orders-value
      schemaFile: orders.avsc
      producers: [{name: checkout-api}, {name: point-of-sale, contact: stores@shop.example}]
      consumers:
        - {name: billing, contact: billing@shop.example, fields: [id, total, currency]}
    - name: payments-value
      schemaFile: payments.proto
      compatibility: BACKWARD_TRANSITIVE
      producers: [{name: checkout-api}]
      consumers:
        - {name: billing, contact: billing@shop.example, fields: [order_id, amount, outcome]}
