features:
  guest: {signal: guest}
  risk: {signal: ip_risk}
rules:
  - {name: risky-guest, when: guest and risk > 0.8, action: review, reason: A guest at a risky address}
thresholds: {review: 50, decline: 100}
