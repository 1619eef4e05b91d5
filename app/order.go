package app

import "sluice/handlers/order"

// Order is one payment attempt, as it was accepted. For its fields, see [order.Order].
type Order = order.Order

// Event is a record on the topics of verdicts and of payments. Its Order has the order with its verdict.
type Event = order.Event

// Decimal is an exact number, such as an amount of money.
type Decimal = order.Decimal
