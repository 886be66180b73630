apiVersion: penstock.dev/v1alpha1
kind: PipeTest
metadata: {name: carts-to-segment}
spec:
  cases:
    - name: an event becomes a track call
      record:
        value: {user: u7, action: Product Added, details: {sku: A1, price: 12.50}}
        timestamp: "2026-01-31T09:00:00Z"
        offset: 41
      expect:
        request:
          body:
            batch:
              - type: track
                userId: u7
                event: Product Added
                properties: {sku: A1, price: 12.50}
                timestamp: "2026-01-31T09:00:00Z"
                messageId: cart-events-0-41
    - name: an event may have no details
      record: {value: {user: u7, action: Cart Viewed}}
      expect: {valueContains: {event: Cart Viewed, userId: u7}}
    - name: an event that Segment would drop is a dead letter
      record: {value: {action: Cart Viewed}}
      expect: {bad: has-a-user-and-a-name}
