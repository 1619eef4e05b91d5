# Sluice's built-in rules: a start for a shop whose usual order is tens to a few
# hundred dollars. Copy the file and fit the numbers to your own orders.
# One weak sign (under 50 points) stops nobody; two of them usually do.

currency: USD

# What one unit is worth in USD. These are only indicative: replace them with
# your own. An order in any other currency goes to review.
rates: {EUR: 1.08, GBP: 1.27, CAD: 0.73, AUD: 0.66, CHF: 1.13, JPY: 0.0067}

# Each different `by` costs Redis work on every order; more features on one cost little.
features:
  ip_orders_1h: {by: ip, window: 1h, agg: count}
  ip_cards_10m: {by: ip, window: 10m, agg: distinct, of: card}
  card_orders_1h: {by: card, window: 1h, agg: count}
  card_customers_7d: {by: card, window: 7d, agg: distinct, of: customer}
  device_cards_1h: {by: device, window: 1h, agg: distinct, of: card}
  device_cards_24h: {by: device, window: 24h, agg: distinct, of: card}
  device_customers_24h: {by: device, window: 24h, agg: distinct, of: customer}
  customer_orders_1h: {by: customer, window: 1h, agg: count}
  # What is usual is learnt only from accepted orders, or a thief could teach it by trying.
  usual_amount: {by: customer, window: 30d, agg: mean, of: amount, where: accepted and amount > 0, skip_frauds: true}
  amount_ratio: {expr: amount / usual_amount}
  # For how many seconds the customer has paid from any device, and from this one. Backdating buys no time.
  any_device_age:
    by: customer
    window: 30d
    agg: since_first
    where: &paid_in_time accepted and not missing(device) and not (seconds_late > 3600)
    skip_frauds: true
  device_age: {by: [customer, device], window: 30d, agg: since_first, where: *paid_in_time, skip_frauds: true}

rules:
  # Card testing: stolen numbers are tried in bulk, mostly on small amounts.
  # A private address is your own proxy's, and says nothing of the shopper. A
  # public one may be a whole office's, so a few cards alone are a weak sign.
  - name: card-testing
    when: ip_cards_10m > 5 and amount <= 5 and not private(ip)
    action: decline
    reason: Small payments on many cards from one address
  - name: address-many-cards
    when: ip_cards_10m > 5 and not private(ip)
    points: 30
    reason: More than 5 cards from one address in 10 minutes
  - name: address-very-many-cards
    when: ip_cards_10m > 9 and not private(ip)
    points: 30
    reason: 10 or more cards from one address in 10 minutes
  - name: device-many-cards
    when: device_cards_1h > 3
    points: 50
    reason: More than 3 cards on one device in an hour
  - name: device-card-testing
    when: device_cards_1h > 6
    action: decline
    reason: More than 6 cards on one device in an hour

  # A false date puts an order in windows where the others are not. History has no seconds_late.
  - name: backdated
    when: seconds_late > 86400
    action: review
    reason: Dated more than a day before it arrived
  - name: backdated-many-cards
    when: seconds_late > 600 and device_cards_24h > 3
    points: 50
    reason: Dated well before it arrived, from a device with more than 3 cards in a day

  # Velocity. People do retry a failed payment, so a handful costs nothing.
  - name: address-velocity
    when: ip_orders_1h > 60 and not private(ip)
    points: 15
    reason: More than 60 orders from one address in an hour
  - name: card-velocity
    when: card_orders_1h > 6
    points: 30
    reason: More than 6 orders on one card in an hour
  - name: customer-velocity
    when: customer_orders_1h > 10
    points: 30
    reason: More than 10 orders by one customer in an hour
  - name: order-flood
    when: customer_orders_1h > 20 or card_orders_1h > 12
    points: 40
    reason: Orders come faster than a person shops

  # Sharing. A family has a few accounts on one tablet or one card.
  - name: device-many-accounts
    when: device_customers_24h > 4
    points: 50
    reason: More than 4 accounts on one device in a day
  - name: card-many-accounts
    when: card_customers_7d > 3
    points: 50
    reason: One card on more than 3 accounts in a week

  # Amounts. The floors keep a first sticker from making every later order unusual.
  - name: unusual-amount
    when: amount_ratio > 3 and amount >= 100
    points: 30
    reason: Far above this customer's usual amount
  - name: extreme-amount
    when: amount_ratio > 10 and amount >= 500
    points: 25
    reason: More than 10 times this customer's usual amount
  - name: large-first-order
    when: missing(usual_amount) and amount >= 1000
    points: 30
    reason: A large order from a customer with none in the last 30 days

  # Account takeover. With unusual-amount it reaches review; with extreme-amount too, decline.
  # A device is trusted a day after its first payment, or at once if it is the customer's first.
  - name: account-takeover
    when: not missing(device) and (device_age ?? -1) < min(any_device_age, 86400) and amount_ratio > 3 and amount >= 100
    points: 45
    reason: A known customer spends far more than usual from a new device

thresholds: {review: 50, decline: 100}
