features:
  guest: {signal: guest}
rules:
  - {name: large-guest, when: guest and amount > 100, action: review, reason: A large order from a guest}
thresholds: {review: 50, decline: 100}
