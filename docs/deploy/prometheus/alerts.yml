# What the servers hold is reported by every process, so those metrics are
# combined with max. A process's own counters are summed.
groups:
  - name: sluice
    rules:
      - alert: SluiceDeadLetters
        expr: max(sluice_dead_letters_open) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} dead letters are open. Run sluice dlq list --by-cause."

      - record: sluice:declined:ratio10m
        expr: sum(rate(sluice_orders_scored_total{verdict="declined"}[10m])) / sum(rate(sluice_orders_scored_total[10m]))
      # The offset keeps a jump out of what it is compared with.
      - record: sluice:declined:ratio1d
        expr: |
          sum(rate(sluice_orders_scored_total{verdict="declined"}[1d] offset 1h))
            / sum(rate(sluice_orders_scored_total[1d] offset 1h))
      - alert: SluiceDeclinesJumped
        expr: |
          sluice:declined:ratio10m > 0.05
            and sluice:declined:ratio10m > 3 * sluice:declined:ratio1d
            and sum(increase(sluice_orders_scored_total{verdict="declined"}[10m])) >= 20
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of orders are declined. Look for an attack or a bad rule."

      - alert: SluiceNoOrders
        expr: max(increase(sluice_orders_received_total[15m])) == 0 and max(sluice_orders_received_total) > 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: No order has arrived for half an hour. Check the shop, its key and the proxy.

      - alert: SluiceReviewIsOld
        expr: max(sluice_review_oldest_seconds) > 4 * 3600
        labels: {severity: warning}
        annotations:
          summary: An order has waited {{ $value | humanizeDuration }} for its review.

      - alert: SluiceFallingBehind
        expr: max by (group, topic) (sluice_group_oldest_unread_seconds) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The group {{ $labels.group }} is {{ $value | humanizeDuration }} behind. Check its workers.

      - alert: SluiceLagNearsRetention
        expr: |
          max by (group, topic) (sluice_group_oldest_unread_seconds)
            / on (topic) group_left max by (topic) (sluice_topic_retention_seconds) > 0.5
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Unread records of {{ $labels.topic }} are at {{ $value | humanizePercentage }} of their retention. Raise it now.

      - alert: SluiceInstanceDown
        expr: up{job="sluice"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      # A container that has stopped leaves DNS, so it is not down but gone.
      - alert: SluiceServiceGone
        expr: count by (service) (last_over_time(up{job="sluice"}[1d])) unless count by (service) (up{job="sluice"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No process of the service {{ $labels.service }} is left.

      - alert: SluiceServerDown
        expr: min by (server) (sluice_server_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Sluice cannot reach {{ $labels.server }}.

      - alert: SluiceScoringHeld
        expr: max(sluice_scoring_held) == 1
        labels: {severity: critical}
        annotations:
          summary: Nothing is scored until you run sluice verify --repair.

      - alert: SluicePaymentsHeld
        expr: max(sluice_payments_open{status="held"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} payments wait for a person. GET /payments?status=held lists them."

      # The metric is itself a duration. With "for", a reason that changes would start the wait again.
      - alert: SluiceScoringStopped
        expr: max by (name, reason) (sluice_job_stuck_seconds{scoring="true"}) > 60
        labels: {severity: critical}
        annotations:
          summary: "Scoring has stopped ({{ $labels.name }}): {{ $labels.reason }}"

      - alert: SluiceJobStuck
        expr: max by (name, reason) (sluice_job_stuck_seconds{scoring!="true"}) > 120
        labels: {severity: warning}
        annotations:
          summary: "A job is stuck ({{ $labels.name }}): {{ $labels.reason }}"

      - alert: SluiceWindowFull
        expr: sum(increase(sluice_window_full_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: One entity has more orders than Redis can hold. Look for orders with the reason window-full.
