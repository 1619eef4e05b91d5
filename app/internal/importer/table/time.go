package table

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"
)

var (
	errNotTime  = errors.New("must be a date or time such as 2026-03-01 12:00:00, or a Unix time")
	errZoneName = errors.New("has a zone abbreviation, which can mean several zones; pass the --timezone that it belongs to")
)

var (
	// The parts are date, clock, AM or PM, offset and zone abbreviation.
	timeParts = regexp.MustCompile(`^(.+?)(?:(?:T|,? +(?:AT )?)(\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?) ?([AP]M)? ?` +
		`(?:(?:GMT|UTC)?([-+]\d\d?(?::?\d\d)?))? ?([A-Z]{1,5})?(?: ?[\[(].*[\])])?)?$`)
	// With hyphens, a short year is as likely to come first.
	numericDate = regexp.MustCompile(`^(\d\d?)(?:[/.] ?(\d\d?)[/.] ?(\d\d|\d{4})|-(\d\d?)-(\d{4}))$`)
	dateNoise   = regexp.MustCompile(`^(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*|(\d)(?:ST|ND|RD|TH)\b|(SEP)T\b|[-/.,]`)
)

// Layouts of dates once dateNoise is gone.
var dateLayouts = []string{"2006 1 2", "2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006", "2 Jan 06", "2Jan2006", "2006 Jan 2"}

// Spreadsheets count days; these are 1954 and 2119.
const minSerial, maxSerial = 20_000, 80_000

var dateChoice = choice{
	flag:     "--dates",
	options:  [2]string{dayFirst, monthFirst},
	meanings: [2]string{"the day first", "the month first"},
	try: func(text string) (valid [2]bool, differ bool) {
		if len(text) >= 4 && isDigits(text[:4]) {
			return valid, false
		}
		parts := splitTime(text)
		if parts == nil {
			return valid, false
		}
		dmy, isDMY := parseDate(parts[1], dayFirst)
		mdy, isMDY := parseDate(parts[1], monthFirst)
		return [2]bool{isDMY, isMDY}, !dmy.Equal(mdy)
	},
}

// clock is how one column spells times.
type clock struct {
	dates string
	zone  *time.Location
	// serials is set if small numbers are days. Were they seconds, some would be out of range.
	serials bool
}

func (t *Table) times(column int, dates string, zone *time.Location) (_ func(cell) (Value, error), err error) {
	if dates == "" {
		dates, err = t.settle(column, dateChoice)
	}
	k := clock{dates: dates, zone: zone, serials: true}
	for _, c := range t.cells(column) {
		if integer, _, ok := cutFraction(c.text); ok || isDigits(c.text) {
			if days, _ := strconv.Atoi(integer); days < minSerial || days > maxSerial {
				k.serials = false
				break
			}
		}
	}
	return func(c cell) (Value, error) {
		at, err := k.parse(c.text)
		return Value{Kind: Time, Time: at}, err
	}, err
}

func (k clock) parse(text string) (time.Time, error) {
	if integer, fraction, ok := cutFraction(text); ok || isDigits(text) {
		return k.parseNumeric(integer, fraction)
	}
	// The two commonest spellings skip the patterns, which cost ten times as much.
	if len(text) >= len(time.DateTime) {
		layout := time.DateTime
		if text[len(time.DateOnly)] == 'T' {
			layout = time.RFC3339
		}
		if at, err := time.ParseInLocation(layout, text, k.zone); err == nil {
			return at, nil
		}
	}
	parts := splitTime(text)
	if parts == nil {
		return time.Time{}, errNotTime
	}
	day, isDate := parseDate(parts[1], k.dates)
	since, isClock := parseClock(parts[2], parts[3])
	if !isDate || !isClock {
		return time.Time{}, errNotTime
	}
	return k.place(day.Add(since), parts[4], parts[5])
}

func splitTime(text string) []string {
	return timeParts.FindStringSubmatch(strings.ToUpper(norm.NFKC.String(text)))
}

func parseDate(text, dates string) (time.Time, bool) {
	layouts := dateLayouts
	if parts := numericDate.FindStringSubmatch(text); parts != nil {
		year := parts[3] + parts[5]
		layout := "2 1 "
		if dates == monthFirst {
			layout = "1 2 "
		}
		text, layouts = parts[1]+" "+parts[2]+parts[4]+" "+year, []string{layout + "2006"[4-len(year):]}
	} else {
		text = strings.TrimSpace(dateNoise.ReplaceAllString(text, "$1$2 "))
	}
	for _, layout := range layouts {
		if day, err := time.Parse(layout, text); err == nil {
			return day, true
		}
	}
	return time.Time{}, false
}

// parseClock returns the time since midnight.
func parseClock(text, half string) (time.Duration, bool) {
	if text == "" {
		return 0, true
	}
	if strings.Count(text, ":") == 1 {
		text += ":00"
	}
	layout := time.TimeOnly
	if half != "" {
		layout = "3:04:05PM"
	}
	at, err := time.Parse(layout, text+half)
	return at.Sub(at.Truncate(24 * time.Hour)), err == nil
}

// place turns a wall-clock time, held as UTC, into an instant.
func (k clock) place(wall time.Time, offset, abbreviation string) (time.Time, error) {
	if offset != "" {
		digits := strings.ReplaceAll(offset[1:], ":", "")
		if len(digits) <= 2 {
			digits += "00"
		}
		n, _ := strconv.Atoi(offset[:1] + digits)
		if n < -1400 || n > 1400 {
			return time.Time{}, errNotTime
		}
		return wall.Add(-time.Duration(n/100*60+n%100) * time.Minute), nil
	}
	local := time.Date(wall.Year(), wall.Month(), wall.Day(), wall.Hour(), wall.Minute(), wall.Second(), wall.Nanosecond(), k.zone)
	switch abbreviation {
	case "":
		return local, nil
	case "Z", "UTC", "GMT":
		return wall, nil
	}
	// In the hour that comes twice, only the abbreviation says which is meant.
	for _, near := range []time.Duration{0, time.Hour, -time.Hour} {
		if name, seconds := local.Add(near).Zone(); name == abbreviation {
			return wall.Add(-time.Duration(seconds) * time.Second), nil
		}
	}
	return time.Time{}, errZoneName
}

// parseNumeric tells 20190304, Unix times and day counts apart by their length.
func (k clock) parseNumeric(integer, fraction string) (time.Time, error) {
	const compact = "20060102150405"
	n, err := strconv.ParseInt(integer, 10, 64)
	switch size := len(integer); {
	case err != nil:
	case k.serials:
		part, _ := strconv.ParseFloat("0."+fraction, 64)
		return time.Date(1899, time.December, 30+int(n), 0, 0, int(math.Round(part*86400)), 0, k.zone), nil
	case size == 8, size == 14, size == 12 && integer < "3":
		if at, err := time.ParseInLocation(compact[:size], integer, k.zone); err == nil && at.Year() >= 1900 {
			return at, nil
		}
	case size == 9, size == 10:
		nanoseconds, _ := strconv.ParseInt((fraction + "000000000")[:9], 10, 64)
		return time.Unix(n, nanoseconds), nil
	case size == 12, size == 13:
		return time.UnixMilli(n), nil
	case size == 15, size == 16:
		return time.UnixMicro(n), nil
	case size == 18, size == 19:
		return time.Unix(0, n), nil
	}
	return time.Time{}, errNotTime
}
