# Gives analysts a copy of the customers topic that names nobody.
# Try it: penstock test examples/mask-personal-data
apiVersion: penstock.dev/v1alpha1
kind: Pipe
metadata: {name: mask-personal-data, namespace: shop}
spec:
  source: {topics: [customers]}
  quality:
    - {name: email-has-a-domain, expect: "value.email.matches('^[^@]+@[^@]+$')"}
  map:
    # A pseudonym, so that one person's records can still be joined.
    - set:
        buyer: sha256(value.email.trim().lowerAscii())
        birthYear: value.birthDate.getFullYear()
        cards.number: regex.replace(self.number, '.*(.{4})', '****$1')
    # If a producer renames one of these, its records become dead letters and nothing leaks.
    - remove: [name, email, phone, birthDate, address.street, address.postcode]
  sinks:
    - name: analytics
      kafka: {topic: customers.masked}
  # Dead letters hold the original records: guard this topic as you guard `customers`.
  deadLetter: {topic: customers.dead}
