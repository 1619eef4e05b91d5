// Package importer turns exported files into orders, and sends them through a
// running Sluice.
package importer

import (
	"io"
	"time"
)

// Options says what to import, and how.
type Options struct {
	// Files are paths, or "-" for standard input.
	Files []string
	// Map names the column of each field that has none of its own name.
	Map map[string]string
	// Live sends the rows as real orders instead of history.
	Live bool
	// Dates is "dmy" or "mdy", and Decimal "point" or "comma". If one is empty,
	// the format is inferred from each column, which must be unambiguous.
	Dates, Decimal string
	// Timezone is the IANA zone of times that name none. The default is UTC.
	Timezone string
	// LabelDelay, if not nil, is how long after its order a label without known_at became known.
	LabelDelay *time.Duration
	// Progress gets a progress bar if it is a terminal.
	Progress io.Writer
	// Patience is how long Run keeps retrying while no row is stored. The default is 5 minutes.
	Patience time.Duration
}
