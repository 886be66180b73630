# Keeps a search index in step with a database table. A row's key is its document's id, and a delete deletes it.
# Try it: penstock test examples/debezium-search
apiVersion: penstock.dev/v1alpha1
kind: Pipe
metadata: {name: debezium-search, namespace: shop}
spec:
  source:
    topics: [shop.public.products]
    value: {unwrap: Debezium}
  map:
    # Unlike `remove`, this also holds back a column that is added later. `cost` stays out of the index.
    - keep: [id, name, description, price, updated_at]
    - rename: {updated_at: updatedAt}
  sinks:
    - name: search
      # Merge keeps a long value that the database left out of an update.
      elasticsearch: {url: "https://search.example:9200", index: products, write: Merge}
  deadLetter: {topic: products.dead}
