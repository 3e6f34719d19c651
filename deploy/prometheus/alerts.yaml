# docs/operations.md says what to do about each alert. Servers are scraped as the job `quadrat`.
# Clusters that share a Prometheus are told apart by the label `namespace`.
groups:
  - name: quadrat
    rules:
      - alert: QuadratNoMergeServer
        # Only merge servers have a queue.
        expr: |
          count by (namespace) (up{job="quadrat"})
            unless on (namespace) (quadrat_ready == 1 and quadrat_queries_queue_limit)
          or absent(up{job="quadrat"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No merge server is ready, or none can be scraped.

      - alert: QuadratShardDown
        expr: min by (namespace, shard) (quadrat_shard_replicas) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A merge server has no ready server for shard {{ $labels.shard }}.

      - alert: QuadratShardHasOneReplica
        expr: min by (namespace, shard) (quadrat_shard_replicas) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Shard {{ $labels.shard }} can't lose another server.

      - alert: QuadratServerDown
        expr: up{job="quadrat"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} can't be scraped."

      - alert: QuadratServerNotReady
        expr: quadrat_ready == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} runs, but is not ready."

      - alert: QuadratDataLoss
        # A series appears with its first error, which `increase` would miss.
        expr: |
          sum by (namespace, instance) (
            increase(quadrat_requests_total{code="data_loss"}[15m]) > 0
            or (quadrat_requests_total{code="data_loss"} > 0
              unless quadrat_requests_total{code="data_loss"} offset 15m)
          )
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} met a damaged or missing file in the store."

      - alert: QuadratStoreFull
        # Each merge server reports the same store.
        expr: max by (namespace) (quadrat_store_full) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The store has no room, so loads fail.

      - alert: QuadratQueriesFailing
        expr: |
          sum by (namespace) (rate(quadrat_queries_total{code=~"unavailable|deadline_exceeded|internal"}[5m]))
            / sum by (namespace) (rate(quadrat_queries_total[5m])) > 0.01
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of queries fail."

      - alert: QuadratLoadsFailing
        expr: |
          sum by (namespace) (rate(quadrat_requests_total{
            call=~"TableService/Load|/v1/tables/.*/events",
            code=~"unavailable|deadline_exceeded|resource_exhausted|internal"}[5m]))
          / sum by (namespace) (rate(quadrat_requests_total{
            call=~"TableService/Load|/v1/tables/.*/events"}[5m])) > 0.05
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of loads fail."

      - alert: QuadratPartialAnswers
        expr: sum by (namespace) (rate(quadrat_partial_answers_total[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Queries that allow it are answered without some shards.

      - alert: QuadratQueriesSlow
        expr: |
          histogram_quantile(0.99,
            sum by (namespace, le) (rate(quadrat_query_duration_seconds_bucket[5m]))) > 5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: One query in a hundred takes over 5 s.

      - alert: QuadratQueueFilling
        expr: avg_over_time(quadrat_queries_queued[5m]) > 0.5 * quadrat_queries_queue_limit
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The queue of {{ $labels.instance }} is over half full.

      - alert: QuadratMemoryBudgetNearlyUsed
        expr: avg_over_time(quadrat_memory_reserved_bytes[5m]) > 0.8 * quadrat_memory_budget_bytes
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Queries and loads on {{ $labels.instance }} hold over 80% of its memory budget.

      - alert: QuadratIndexLagging
        # Under a stream, a replica is often a few files behind.
        expr: min_over_time(quadrat_index_lag_files[5m]) > 50 and ignoring (shard) quadrat_ready == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is behind the store, so its queries wait."

      - alert: QuadratExpiryOnHold
        expr: quadrat_expiry_on_hold > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has stopped expiring rows, since its clock may have jumped."
