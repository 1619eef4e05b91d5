package windows

import "time"

// Reach is how far back from an order any of its windows may look, if it is a little late.
func (l *Layout) Reach() time.Duration { return l.keep() }
