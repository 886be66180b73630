# Avro, with a type that other subjects share. Their references to it are inferred from its name.
apiVersion: penstock.dev/v1alpha1
kind: SchemaPolicy
metadata: {name: accounts, namespace: shop}
spec:
  owner: {team: accounts, contact: accounts@shop.example}
  compatibility: FULL_TRANSITIVE
  rules: {requireDocs: true}
  subjects:
    - name: shop.Address
      schemaFile: address.avsc
    - name: customers-value
      schemaFile: customers.avsc
      producers: [{name: account-service}]
      consumers:
        - {name: newsletter, contact: marketing@shop.example, fields: [name, email]}
