apiVersion: penstock.dev/v1alpha1
kind: PipeTest
metadata: {name: page-views}
spec:
  schemaFile: ../../schemas/page-views.json
  cases:
    - name: a view gets the time of its arrival, and loses its query
      record:
        timestamp: 2026-03-01T09:30:00Z
        value: {session: 0b0e4f6c-3c1d-4a59-8d57-1f2f4f1c9a10, path: /cart, query: "?coupon=1"}
      expect:
        value: {session: 0b0e4f6c-3c1d-4a59-8d57-1f2f4f1c9a10, path: /cart, viewed_at: "2026-03-01T09:30:00Z"}
        placement: {page-views: {key: 0b0e4f6c-3c1d-4a59-8d57-1f2f4f1c9a10}}
    - name: the staff's own pages are not written
      record: {value: {session: 0b0e4f6c-3c1d-4a59-8d57-1f2f4f1c9a10, path: /admin/orders}}
      expect: {dropped: filter}
    - name: a device that the schema does not know is refused
      record:
        timestamp: 2026-03-01T09:30:00Z
        value: {session: 0b0e4f6c-3c1d-4a59-8d57-1f2f4f1c9a10, path: /, device: watch}
      expect: {bad: device}
