apiVersion: penstock.dev/v1alpha1
kind: Ingest
metadata: {name: shop}
spec:
  auth: {anonymous: true}
  topics:
    - name: orders
      schema: {subject: orders-value}
      keyExpression: '"order-" + string(value.id)'
