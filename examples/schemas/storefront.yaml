# JSON Schema, and a subject on its way out.
apiVersion: penstock.dev/v1alpha1
kind: SchemaPolicy
metadata: {name: storefront, namespace: shop}
spec:
  owner: {team: storefront, contact: storefront@shop.example}
  compatibility: BACKWARD
  rules: {requireDocs: true}
  subjects:
    - name: page-views-value
      schemaFile: page-views.json
      producers: [{name: web-shop}, {name: mobile-app}]
    - name: clicks-value
      schemaFile: clicks.json
      producers: [{name: mobile-app}]
      deprecated: {replacedBy: page-views-value}
