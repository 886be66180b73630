# Sends Iberian orders to the local warehouse's API, and the rest to a topic for each country.
# Try it: penstock test examples/route-by-country
apiVersion: penstock.dev/v1alpha1
kind: Pipe
metadata: {name: route-by-country, namespace: shop}
spec:
  source: {topics: [orders]}
  filter: value.total > 0
  # A tombstone has no country, so there is no telling where it should go.
  tombstones: Skip
  quality:
    - name: country-is-a-code
      expect: value.country.matches('^[A-Z]{2}$')
      onFailure: DeadLetter
    - name: items-add-up
      expect: value.items.map(item, item.quantity * item.price).sum() == value.total
  sinks:
    - name: iberia
      when: value.country in ['ES', 'PT']
      http:
        url: https://warehouse.example/v1
        pathExpression: "'/orders/' + value.id"
        headers:
          - {name: X-Currency, expression: value.currency}
    - name: abroad
      when: "!(value.country in ['ES', 'PT'])"
      keyExpression: value.id
      kafka:
        topicExpression: "'shipping.' + value.country.lowerAscii()"
  deadLetter: {topic: orders.dead}
