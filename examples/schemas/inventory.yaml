# The key and the value of a topic that Debezium writes.
apiVersion: penstock.dev/v1alpha1
kind: SchemaPolicy
metadata: {name: inventory, namespace: shop}
spec:
  owner: {team: inventory, contact: inventory@shop.example}
  compatibility: BACKWARD
  rules: {requireDocs: true}
  subjects:
    - name: shop.public.products-key
      schemaFile: products-key.avsc
      producers: [{name: debezium}]
    - name: shop.public.products-value
      schemaFile: products.avsc
      producers: [{name: debezium}]
