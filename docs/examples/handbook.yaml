# Features and hand-set rules for the simulated payments of the Fraud Detection
# Handbook. They fit how that simulator makes frauds, and no real shop.
# docs/internals/handbook-benchmark.md gives the commands and the results.
currency: USD

features:
  # A stolen card spends far more than its owner did, and for some days.
  usual_amount: {by: customer, window: 60d, agg: genuine_mean, of: amount}
  recent_max: {by: customer, window: 7d, agg: max, of: amount, previous: true}
  amount_ratio: {expr: amount / usual_amount}
  recent_spike: {expr: recent_max / usual_amount}
  ratio_after_spike:
    expr: 'recent_spike > 3 ? amount_ratio : 0'

  # At a compromised terminal every payment is a fraud, for about four weeks.
  # Very large payments are frauds anywhere, so they say nothing of the terminal.
  merchant_run: {by: merchant, window: 45d, agg: fraud_run, where: amount <= 220}
  merchant_run_seconds: {by: merchant, window: 45d, agg: fraud_run_age, where: amount <= 220}
  merchant_run_days: {expr: merchant_run_seconds / 86400}
  open_run:
    expr: 'merchant_run_days < 28 ? merchant_run : 0'

rules:
  - {name: very-large, when: amount > 220, points: 120, reason: A very large payment}
  - {name: above-usual, when: amount_ratio >= 2.5, points: 15, reason: Well above this customer's usual amount}
  - {name: far-above-usual, when: amount_ratio >= 3.2, points: 90, reason: Far above this customer's usual amount}
  - {name: recent-spike, when: recent_spike >= 3.75, points: 5, reason: An unusually large payment in the last week}
  - {name: high-after-spike, when: recent_spike >= 3.75 and amount_ratio >= 1.5, points: 15, reason: Above the usual amount again}
  - {name: spike-again, when: recent_spike >= 3.75 and amount_ratio >= 2.2, points: 55, reason: Another unusually large payment}
  - {name: terminal-fraud, when: open_run >= 1, points: 30, reason: The terminal's latest known payment was a fraud}
  - {name: terminal-compromised, when: open_run >= 2 and merchant_run_days < 27, points: 70, reason: A run of frauds at this terminal}

thresholds: {review: 30, decline: 100}
