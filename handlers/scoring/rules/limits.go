package rules

import "time"

// MaxBytes is the size of the largest rules file.
const MaxBytes = 256 << 10

// MaxWindow is the longest window.
const MaxWindow = 400 * 24 * time.Hour

// DefaultGenuineAfter is about how long a cardholder has to dispute a payment.
const DefaultGenuineAfter = 120 * 24 * time.Hour

// These bound the time and memory that reading a file and deciding an order can take.
const (
	maxExpandedBytes   = 1 << 20 // with every alias written out
	maxDepth           = 16
	maxEntries         = 2000 // in one YAML list or mapping
	maxFeatures        = 200
	maxEntityFields    = 4
	maxRules           = 1000
	maxNameBytes       = 64
	maxReasonBytes     = 500
	maxExpressionBytes = 16 << 10
	maxTerms           = 500 // in one expression, where a list counts as one
	maxPoints          = 1_000_000_000
	maxRate            = 1_000_000
	maxRateDecimals    = 15 // times an amount's 4 at most, the product is exact
	maxErrors          = 200
)
