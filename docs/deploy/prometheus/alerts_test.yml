# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: dead letters are counted once, however many processes report them
    interval: 1m
    input_series:
      - {series: 'sluice_dead_letters_open{instance="a"}', values: 0x9 3x9 0x9}
      - {series: 'sluice_dead_letters_open{instance="b"}', values: 0x9 3x9 0x9}
    alert_rule_test:
      - {alertname: SluiceDeadLetters, eval_time: 9m}
      - alertname: SluiceDeadLetters
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: 3 dead letters are open. Run sluice dlq list --by-cause.}
      - {alertname: SluiceDeadLetters, eval_time: 21m}

  - name: declines go from 2% to 20%
    interval: 1m
    input_series:
      - {series: 'sluice_orders_scored_total{verdict="confirmed"}', values: 0+98x120 11840+80x30}
      - {series: 'sluice_orders_scored_total{verdict="declined"}', values: 0+2x120 260+20x30}
    alert_rule_test:
      - {alertname: SluiceDeclinesJumped, eval_time: 120m}
      - alertname: SluiceDeclinesJumped
        eval_time: 140m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: 20% of orders are declined. Look for an attack or a bad rule.}

  - name: a rush of orders at a steady high share of declines is no jump
    interval: 1m
    input_series:
      - {series: 'sluice_orders_scored_total{verdict="confirmed"}', values: 0+80x120 10400+800x30}
      - {series: 'sluice_orders_scored_total{verdict="declined"}', values: 0+20x120 2600+200x30}
    alert_rule_test:
      - {alertname: SluiceDeclinesJumped, eval_time: 140m}

  - name: nor are a few declines in a quiet shop
    interval: 1m
    input_series:
      - {series: 'sluice_orders_scored_total{verdict="confirmed"}', values: 0+1x150}
      - {series: 'sluice_orders_scored_total{verdict="declined"}', values: 0x120 1+1x30}
    alert_rule_test:
      - {alertname: SluiceDeclinesJumped, eval_time: 140m}

  - name: orders stop, and come again
    interval: 1m
    input_series:
      - {series: sluice_orders_received_total, values: 0+1x20 20x39 21+1x5}
    alert_rule_test:
      - {alertname: SluiceNoOrders, eval_time: 45m}
      - alertname: SluiceNoOrders
        eval_time: 55m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No order has arrived for half an hour. Check the shop, its key and the proxy."}
      - {alertname: SluiceNoOrders, eval_time: 62m}

  - name: an installation that has never had an order is quiet
    interval: 1m
    input_series:
      - {series: sluice_orders_received_total, values: 0x60}
    alert_rule_test:
      - {alertname: SluiceNoOrders, eval_time: 55m}

  - name: a review grows old
    interval: 1m
    input_series:
      - {series: 'sluice_review_oldest_seconds{instance="a"}', values: 13800+60x20}
      - {series: 'sluice_review_oldest_seconds{instance="b"}', values: 13800+60x20}
    alert_rule_test:
      - {alertname: SluiceReviewIsOld, eval_time: 9m}
      - alertname: SluiceReviewIsOld
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: An order has waited 4h 10m 0s for its review.}

  - name: lag nears the retention of one topic, and another never expires
    interval: 1m
    input_series:
      - {series: 'sluice_group_oldest_unread_seconds{instance="a",group="score",topic="orders"}', values: 0+60x45}
      - {series: 'sluice_group_oldest_unread_seconds{instance="b",group="score",topic="orders"}', values: 0+60x45}
      - {series: 'sluice_group_oldest_unread_seconds{instance="b",group="prompt",topic="orders"}', values: 1x45}
      - {series: 'sluice_group_oldest_unread_seconds{instance="b",group="audit",topic="audit"}', values: 0x20 9999x25}
      - {series: 'sluice_topic_retention_seconds{instance="a",topic="orders"}', values: 3600x45}
      - {series: 'sluice_topic_retention_seconds{instance="b",topic="orders"}', values: 3600x45}
    alert_rule_test:
      - {alertname: SluiceFallingBehind, eval_time: 9m}
      - alertname: SluiceFallingBehind
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, group: score, topic: orders}
            exp_annotations: {summary: The group score is 15m 0s behind. Check its workers.}
      - {alertname: SluiceLagNearsRetention, eval_time: 30m}
      - alertname: SluiceLagNearsRetention
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: critical, group: score, topic: orders}
            exp_annotations: {summary: Unread records of orders are at 75% of their retention. Raise it now.}

  - name: the API restarts and later hangs; the workers are scaled down and later stopped
    interval: 1m
    input_series:
      - {series: 'up{job="sluice",service="api",instance="a"}', values: 1 0 1x7 0x10}
      - {series: 'up{job="sluice",service="worker",instance="b"}', values: 1x2 stale}
      - {series: 'up{job="sluice",service="worker",instance="c"}', values: 1x9 stale}
    alert_rule_test:
      - {alertname: SluiceInstanceDown, eval_time: 1m}
      - {alertname: SluiceServiceGone, eval_time: 9m}
      - alertname: SluiceInstanceDown
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, job: sluice, service: api, instance: a}
            exp_annotations: {summary: a does not answer.}
      - alertname: SluiceServiceGone
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, service: worker}
            exp_annotations: {summary: No process of the service worker is left.}

  - name: one process loses Redis, and scoring and payments are held
    interval: 1m
    input_series:
      - {series: 'sluice_server_up{instance="a",server="redis"}', values: 1x20}
      - {series: 'sluice_server_up{instance="b",server="redis"}', values: 1x9 0x10}
      - {series: sluice_scoring_held, values: 0x9 1x10}
      - {series: 'sluice_payments_open{status="pending"}', values: 7x20}
      - {series: 'sluice_payments_open{status="held"}', values: 0x9 2x10}
    alert_rule_test:
      - {alertname: SluiceServerDown, eval_time: 9m}
      - {alertname: SluiceScoringHeld, eval_time: 9m}
      - {alertname: SluicePaymentsHeld, eval_time: 9m}
      - alertname: SluiceServerDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, server: redis}
            exp_annotations: {summary: Sluice cannot reach redis.}
      - alertname: SluiceScoringHeld
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: Nothing is scored until you run sluice verify --repair.}
      - alertname: SluicePaymentsHeld
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "2 payments wait for a person. GET /payments?status=held lists them."}

  - name: a stuck job is named once with its reason, until it works again
    interval: 1m
    input_series:
      - {series: 'sluice_job_stuck_seconds{instance="a", name="score", scoring="true"}', values: 0x10}
      - {series: 'sluice_job_stuck_seconds{instance="a", name="forward the outbox", reason="no disk", scoring="false"}', values: 10+60x4 stale}
      - {series: 'sluice_job_stuck_seconds{instance="b", name="forward the outbox", reason="no disk", scoring="false"}', values: 10+60x4 stale}
    alert_rule_test:
      - {alertname: SluiceJobStuck, eval_time: 1m}
      - alertname: SluiceJobStuck
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning, name: forward the outbox, reason: no disk}
            exp_annotations: {summary: "A job is stuck (forward the outbox): no disk"}
      - {alertname: SluiceScoringStopped, eval_time: 3m}
      - {alertname: SluiceJobStuck, eval_time: 6m}

  - name: scoring that has stopped is critical, also while its reason changes
    interval: 1m
    input_series:
      - {series: 'sluice_job_stuck_seconds{name="score", reason="no disk", scoring="true"}', values: 10 stale}
      - {series: 'sluice_job_stuck_seconds{name="score", reason="read-only", scoring="true"}', values: _ 70 130 190}
    alert_rule_test:
      - {alertname: SluiceScoringStopped, eval_time: 0m}
      - alertname: SluiceScoringStopped
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, name: score, reason: read-only}
            exp_annotations: {summary: "Scoring has stopped (score): read-only"}
      - {alertname: SluiceJobStuck, eval_time: 3m}

  - name: one order meets a full window
    interval: 1m
    input_series:
      - {series: sluice_window_full_total, values: 0x9 1x30}
    alert_rule_test:
      - {alertname: SluiceWindowFull, eval_time: 9m}
      - alertname: SluiceWindowFull
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: One entity has more orders than Redis can hold. Look for orders with the reason window-full.}
      - {alertname: SluiceWindowFull, eval_time: 30m}
