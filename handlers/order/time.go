package order

import (
	"errors"
	"time"
)

// CheckTime refuses a time that could be stored but never shown. A zone can
// put a valid one outside the years that RFC 3339 can spell in UTC.
func CheckTime(t time.Time) error {
	if year := t.UTC().Year(); year < 1 || year > 9999 {
		return errors.New("must be within the years 1 to 9999 in UTC")
	}
	return nil
}
