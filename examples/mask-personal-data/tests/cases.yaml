apiVersion: penstock.dev/v1alpha1
kind: PipeTest
metadata: {name: mask-personal-data}
spec:
  cases:
    - name: a customer comes out with nothing that names her
      record:
        value: &ana
          id: 7
          name: Ana Ruiz
          email: ana@shop.example
          phone: "+34 600 000 000"
          birthDate: "1990-05-17"
          address: {street: Calle Mayor 1, city: Madrid, postcode: "28013", country: ES}
          cards: [{brand: visa, number: "4111222233334444"}]
          createdAt: "2026-01-31T09:00:00.000Z"
      expect:
        failedQuality: []
        value: &masked
          id: 7
          buyer: 9135944786a6b81e95ac94a5690683c3ba90f2d3bb2ca9e83fd103be461fa192
          birthYear: 1990
          address: {city: Madrid, country: ES}
          cards: [{brand: visa, number: "****4444"}]
          createdAt: "2026-01-31T09:00:00.000Z"

    - name: the pseudonym is the same however the address was typed
      record:
        value: {<<: *ana, email: " Ana@Shop.example"}
      expect: {value: *masked}

    - name: a customer may have no phone and no cards
      record:
        value: {<<: *ana, phone: null, cards: []}
      expect:
        value: {<<: *masked, cards: []}

    - name: an odd address is counted, and still sent
      record:
        value: {<<: *ana, email: unknown}
      expect: {sinks: [analytics], failedQuality: [email-has-a-domain]}

    - name: a renamed field is held back
      record:
        value:
          <<: *ana
          address: {line1: Calle Mayor 1, city: Madrid, postcode: "28013", country: ES}
      expect: {bad: "`address.street`: the record has no such field"}

    - name: a customer who is erased is erased in the copy too
      record: {key: "7", value: null}
      expect: {sinks: [analytics], value: null}
