groups:
  - name: penstock
    rules:
      - alert: PenstockPipeNotReady
        # Not by reason: a crash loop keeps changing it, and each change would start the wait anew.
        expr: max by (namespace, pipe) (penstock_pipe_ready{reason!="Suspended"}) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Pipe {{ $labels.namespace }}/{{ $labels.pipe }} is not ready"
          description: "Run: kubectl get pipe -n {{ $labels.namespace }} {{ $labels.pipe }} -o wide"
      - alert: PenstockPipeStuck
        expr: max by (namespace, pipe, class) (penstock_stuck{ingest=""}) > 0
        for: 30m
        labels: {severity: critical}
        annotations:
          summary: "Pipe {{ $labels.namespace }}/{{ $labels.pipe }} has been stuck for 30 minutes ({{ $labels.class }})"
          description: Its records are safe only for as long as the topic retains them. Its status.stuck names the fix.
      - alert: PenstockLagGrowing
        expr: >-
          sum by (namespace, pipe) (penstock_lag_records) > 1000
          and sum by (namespace, pipe) (penstock_lag_records) > sum by (namespace, pipe) (penstock_lag_records offset 10m)
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Pipe {{ $labels.namespace }}/{{ $labels.pipe }} is falling behind"
          description: Add replicas, batch the sink's requests, or raise its maxInFlight.
      - alert: PenstockRecordsMissed
        # Not increase(): a Pipe finds the gap as it starts, before its first scrape.
        expr: >-
          sum by (namespace, pipe) (penstock_missed_offsets_total > 0
          unless penstock_missed_offsets_total == penstock_missed_offsets_total offset 1h)
        labels: {severity: critical}
        annotations:
          summary: "Retention removed records before Pipe {{ $labels.namespace }}/{{ $labels.pipe }} read them"
          description: The Pipe went on from the earliest record. Its log names the offsets.
      - alert: PenstockDeadLetters
        # increase() does not see what a new pod counted before its first scrape, so a new series above zero fires too.
        expr: >-
          sum by (namespace, pipe) (increase(penstock_records_total{outcome="dead_letter"}[15m]) > 0
          or (penstock_records_total{outcome="dead_letter"} > 0
          unless last_over_time(penstock_records_total{outcome="dead_letter"}[6h] offset 15m)))
        labels: {severity: warning}
        annotations:
          summary: "Pipe {{ $labels.namespace }}/{{ $labels.pipe }} is writing dead letters"
          description: The Pipe's log and each one's penstock.error header say why. Mend the cause, then add a redrive request.
      - alert: PenstockPoolNotReady
        expr: max by (namespace, pool) (penstock_pool_ready) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "PipePool {{ $labels.namespace }}/{{ $labels.pool }} is not ready"
          description: "Run: kubectl get pipepool -n {{ $labels.namespace }} {{ $labels.pool }} -o wide"
      - alert: PenstockIngestNotReady
        # Sooner and louder than for a Pipe, since no topic keeps what an Ingest cannot take.
        expr: max by (namespace, ingest) (penstock_ingest_ready) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Ingest {{ $labels.namespace }}/{{ $labels.ingest }} is not ready"
          description: "Run: kubectl get ingest -n {{ $labels.namespace }} {{ $labels.ingest }} -o wide"
      - alert: PenstockIngestRefusing
        expr: >-
          sum by (namespace, ingest) (rate(penstock_ingest_requests_total{result!="Accepted"}[5m]))
          > 0.05 * sum by (namespace, ingest) (rate(penstock_ingest_requests_total[5m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Ingest {{ $labels.namespace }}/{{ $labels.ingest }} refuses over 5% of its requests"
          description: The label `result` of penstock_ingest_requests_total says why.
      - alert: PenstockUpgradeHalted
        expr: max(penstock_upgrade_halted) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A change to Penstock's chart has stopped, because a Pipe, pool or Ingest failed with it
          description: "Run: kubectl get pipes,pipepools,ingests --all-namespaces -o wide"
      - alert: PenstockPolicyNotReady
        expr: max by (namespace, policy) (penstock_policy_ready) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "SchemaPolicy {{ $labels.namespace }}/{{ $labels.policy }} is not applied"
          description: "Run: kubectl get schemapolicy -n {{ $labels.namespace }} {{ $labels.policy }} -o wide"
      - alert: PenstockOperatorDown
        expr: absent(penstock_operator_leader == 1)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No Penstock operator is leading
          description: Pipes keep delivering, but edits are not applied and status is stale.
