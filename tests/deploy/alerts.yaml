# For `promtool test rules`. A case expects one alert, so its other series must raise none.
rule_files: [../../deploy/prometheus/alerts.yaml]

tests:
  - name: Ready shard servers don't stand in for a merge server
    interval: 1m
    input_series:
      - {series: 'up{job="quadrat", namespace="bad", instance="shard"}', values: 1x60}
      - {series: 'quadrat_ready{namespace="bad", instance="shard"}', values: 1x60}
      - {series: 'quadrat_ready{namespace="bad", instance="merge"}', values: 0x60}
      - {series: 'quadrat_queries_queue_limit{namespace="bad", instance="merge"}', values: 128x60}
      - {series: 'up{job="quadrat", namespace="good", instance="merge"}', values: 1x60}
      - {series: 'quadrat_ready{namespace="good", instance="merge"}', values: 1x60}
      - {series: 'quadrat_queries_queue_limit{namespace="good", instance="merge"}', values: 128x60}
    alert_rule_test:
      - alertname: QuadratNoMergeServer
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: bad}
            exp_annotations: {summary: "No merge server is ready, or none can be scraped."}

  - name: Nothing is scraped
    interval: 1m
    input_series:
      - {series: 'up{job="other"}', values: 1x60}
    alert_rule_test:
      - alertname: QuadratNoMergeServer
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, job: quadrat}
            exp_annotations: {summary: "No merge server is ready, or none can be scraped."}

  - name: One merge server's loss counts, and a brief one doesn't
    interval: 1m
    input_series:
      - {series: 'quadrat_shard_replicas{instance="a", shard="0"}', values: 2x60}
      - {series: 'quadrat_shard_replicas{instance="b", shard="0"}', values: 2 0x60}
      - {series: 'quadrat_shard_replicas{instance="a", shard="1"}', values: 2 2 2 2 2 0 2}
    alert_rule_test:
      - alertname: QuadratShardDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, shard: "0"}
            exp_annotations: {summary: "A merge server has no ready server for shard 0."}

  - name: A restart is no cause
    interval: 1m
    input_series:
      - {series: 'quadrat_shard_replicas{shard="0"}', values: 1x60}
      - {series: 'quadrat_shard_replicas{shard="1"}', values: 2x15 1x10 2x30}
    alert_rule_test:
      - alertname: QuadratShardHasOneReplica
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, shard: "0"}
            exp_annotations: {summary: "Shard 0 can't lose another server."}

  - name: Other jobs are not ours
    interval: 1m
    input_series:
      - {series: 'up{job="quadrat", instance="a"}', values: 0x60}
      - {series: 'up{job="quadrat", instance="b"}', values: 1x60}
      - {series: 'up{job="other", instance="c"}', values: 0x60}
    alert_rule_test:
      - alertname: QuadratServerDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, job: quadrat, instance: a}
            exp_annotations: {summary: "a can't be scraped."}

  - name: Indexing may take a while
    interval: 1m
    input_series:
      - {series: 'quadrat_ready{instance="a"}', values: 0x60}
      - {series: 'quadrat_ready{instance="b"}', values: 0x25 1x35}
    alert_rule_test:
      - alertname: QuadratServerNotReady
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "a runs, but is not ready."}

  - name: The first error counts, and an old one doesn't
    interval: 1m
    input_series:
      - {series: 'quadrat_requests_total{instance="a", code="data_loss"}', values: _x28 1x30}
      - {series: 'quadrat_requests_total{instance="b", code="data_loss"}', values: 1x60}
    alert_rule_test:
      - alertname: QuadratDataLoss
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "a met a damaged or missing file in the store."}

  - name: A later error counts too
    interval: 1m
    input_series:
      - {series: 'quadrat_requests_total{instance="a", code="data_loss"}', values: 1x25 2x30}
    alert_rule_test:
      - alertname: QuadratDataLoss
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "a met a damaged or missing file in the store."}

  - name: One merge server's word is enough, and a store that has room again is not full
    interval: 1m
    input_series:
      - {series: 'quadrat_store_full{namespace="bad", instance="a"}', values: 0 1x60}
      - {series: 'quadrat_store_full{namespace="bad", instance="b"}', values: 0x60}
      - {series: 'quadrat_store_full{namespace="good", instance="a"}', values: 1x3 0x57}
    alert_rule_test:
      - alertname: QuadratStoreFull
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: bad}
            exp_annotations: {summary: "The store has no room, so loads fail."}

  - name: Wrong SQL is not the cluster's fault
    interval: 1m
    input_series:
      - {series: 'quadrat_queries_total{namespace="bad", code="ok"}', values: 0+90x60}
      - {series: 'quadrat_queries_total{namespace="bad", code="unavailable"}', values: 0+10x60}
      - {series: 'quadrat_queries_total{namespace="good", code="invalid_argument"}', values: 0+10x60}
    alert_rule_test:
      - alertname: QuadratQueriesFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, namespace: bad}
            exp_annotations: {summary: "10% of queries fail."}

  - name: Loads count by either protocol, and other calls don't
    interval: 1m
    input_series:
      - {series: 'quadrat_requests_total{call="TableService/Load", code="ok"}', values: 0+75x60}
      - {series: 'quadrat_requests_total{call="/v1/tables/{table}/events", code="unavailable"}', values: 0+25x60}
      - {series: 'quadrat_requests_total{call="/readyz", code="unavailable"}', values: 0+50x60}
    alert_rule_test:
      - alertname: QuadratLoadsFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "25% of loads fail."}

  - name: Only while they go on
    interval: 1m
    input_series:
      - {series: 'quadrat_partial_answers_total{namespace="bad"}', values: 0+1x60}
      - {series: 'quadrat_partial_answers_total{namespace="good"}', values: 7x60}
    alert_rule_test:
      - alertname: QuadratPartialAnswers
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: bad}
            exp_annotations: {summary: "Queries that allow it are answered without some shards."}

  - name: A tenth are slow, or a thousandth
    interval: 1m
    input_series:
      - {series: 'quadrat_query_duration_seconds_bucket{namespace="bad", le="5"}', values: 0+900x60}
      - {series: 'quadrat_query_duration_seconds_bucket{namespace="bad", le="10"}', values: 0+1000x60}
      - {series: 'quadrat_query_duration_seconds_bucket{namespace="bad", le="+Inf"}', values: 0+1000x60}
      - {series: 'quadrat_query_duration_seconds_bucket{namespace="good", le="5"}', values: 0+999x60}
      - {series: 'quadrat_query_duration_seconds_bucket{namespace="good", le="10"}', values: 0+1000x60}
      - {series: 'quadrat_query_duration_seconds_bucket{namespace="good", le="+Inf"}', values: 0+1000x60}
    alert_rule_test:
      - alertname: QuadratQueriesSlow
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: bad}
            exp_annotations: {summary: "One query in a hundred takes over 5 s."}

  - name: Each server has its own limit
    interval: 1m
    input_series:
      - {series: 'quadrat_queries_queued{instance="a"}', values: 100x60}
      - {series: 'quadrat_queries_queue_limit{instance="a"}', values: 128x60}
      - {series: 'quadrat_queries_queued{instance="b"}', values: 100x60}
      - {series: 'quadrat_queries_queue_limit{instance="b"}', values: 1024x60}
    alert_rule_test:
      - alertname: QuadratQueueFilling
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "The queue of a is over half full."}

  - name: Each server has its own budget
    interval: 1m
    input_series:
      - {series: 'quadrat_memory_reserved_bytes{instance="a"}', values: 90x60}
      - {series: 'quadrat_memory_budget_bytes{instance="a"}', values: 100x60}
      - {series: 'quadrat_memory_reserved_bytes{instance="b"}', values: 90x60}
      - {series: 'quadrat_memory_budget_bytes{instance="b"}', values: 200x60}
    alert_rule_test:
      - alertname: QuadratMemoryBudgetNearlyUsed
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "Queries and loads on a hold over 80% of its memory budget."}

  - name: A server that is starting, or a few files behind, is not lagging
    interval: 1m
    input_series:
      - {series: 'quadrat_index_lag_files{instance="a", shard="0"}', values: 90x60}
      - {series: 'quadrat_ready{instance="a"}', values: 1x60}
      - {series: 'quadrat_index_lag_files{instance="b", shard="0"}', values: 90x60}
      - {series: 'quadrat_ready{instance="b"}', values: 0x60}
      - {series: 'quadrat_index_lag_files{instance="c", shard="0"}', values: 3x60}
      - {series: 'quadrat_ready{instance="c"}', values: 1x60}
    alert_rule_test:
      - alertname: QuadratIndexLagging
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, shard: "0"}
            exp_annotations: {summary: "a is behind the store, so its queries wait."}

  - name: Only the server that doubts its clock is named
    interval: 1m
    input_series:
      - {series: 'quadrat_expiry_on_hold{instance="a"}', values: 1x60}
      - {series: 'quadrat_expiry_on_hold{instance="b"}', values: 0x60}
    alert_rule_test:
      - alertname: QuadratExpiryOnHold
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "a has stopped expiring rows, since its clock may have jumped."}
