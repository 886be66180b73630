# Lands a Protobuf topic and a JSON one as typed Parquet files, without the visitors' IP addresses.
apiVersion: penstock.dev/v1alpha1
kind: Pipe
metadata:
  name: events-to-lake
  namespace: shop
  annotations: {penstock.dev/contact: data@shop.example}
spec:
  source:
    topics: [payments, page-views]
  map:
    - remove: [ip_address]
  sinks:
    - name: lake
      parquet:
        url: s3://shop-lake/events
        partitionBy: [{name: kind, expression: topic}]
  deadLetter: {topic: events.dead}
