apiVersion: penstock.dev/v1alpha1
kind: PipeTest
metadata: {name: route-by-country}
spec:
  cases:
    - name: a Spanish order goes to the warehouse, unchanged
      record:
        value: &order
          id: A-1001
          country: ES
          total: 60.07
          currency: EUR
          items: [{sku: mug, quantity: 3, price: 19.99}, {sku: card, quantity: 1, price: 0.10}]
          placedAt: "2026-01-31T09:00:00.000Z"
      expect:
        sinks: [iberia]
        placement:
          iberia: {path: [orders, A-1001], headers: {X-Currency: EUR}}
        failedQuality: []
        value: *order

    - name: a Norwegian order goes to its own topic
      record:
        value: {<<: *order, country: "NO"}
      expect:
        sinks: [abroad]
        placement:
          abroad: {topic: shipping.no, key: A-1001}

    - name: a slash in an id stays within its path segment
      record:
        value: {<<: *order, id: A/1002}
      expect:
        placement:
          iberia: {path: [orders, A/1002]}

    - name: a total that is a cent off is counted, and still sent
      record:
        value: {<<: *order, total: 60.08}
      expect: {sinks: [iberia], failedQuality: [items-add-up]}

    - name: a country that is not a code is a dead letter
      record:
        value: {<<: *order, country: Spain}
      expect: {bad: country-is-a-code}

    - name: a free order is dropped
      record:
        value: {<<: *order, total: 0, items: []}
      expect: {dropped: filter}

    - name: a tombstone goes nowhere
      record: {key: A-1001, value: null}
      expect: {dropped: tombstone}
