# Takes page views from the shop's pages, and writes them to Kafka with the schema in ../schemas.
apiVersion: penstock.dev/v1alpha1
kind: Ingest
metadata:
  name: page-views
  namespace: shop
  annotations: {penstock.dev/contact: storefront@shop.example}
spec:
  auth: {anonymous: true}
  http: {corsOrigins: ["https://shop.example"]}
  topics:
    - name: page-views
      schema: {subject: page-views-value}
      keyExpression: value.session
      filter: '!value.path.startsWith("/admin")'
      map:
        - remove: ["query?"]
        - set: {viewed_at: timestamp}
