package console

import (
	"sluice/app/api"
	"sluice/app/internal/format"
)

// section is one entry of the navigation.
type section struct {
	ID, Name, URL, Key string
	Icon               string // a path in a square of 16
	Count              string
}

// Sections returns the navigation, with what waits for a person.
func (v *pageRequest) Sections() []section {
	deadLetters := unlessZero(v.Waiting.DeadLetters)
	return []section{
		{"overview", "Overview", "/", "h", "M2.5 13.5h11M4.5 11V8M8 11V3M11.5 11V6", ""},
		{"orders", "Orders", "/console/orders", "o", "M2 4h12v8.5H2zM2 7h12M4.5 10h2.5", ""},
		{"review", "Review", "/console/review", "q", "M2 9l2-5.5h8L14 9v4H2zM2 9h3.5l1 1.5h3l1-1.5H14", v.Queued()},
		{"rules", "Rules", "/console/rules", "r", "M2 5h7M12 5h2M2 11h2M7 11h7M9 3.5h3v3H9zM4 9.5h3v3H4z", ""},
		{"lists", "Lists", "/console/lists", "l", "M8 2.5a5.5 5.5 0 100 11 5.5 5.5 0 000-11zM4.2 4.2l7.6 7.6", ""},
		{"dead-letters", "Dead letters", "/console/dead-letters", "d", "M2 4h12v8.5H2zM2.5 4.5L8 9l5.5-4.5", deadLetters},
		{"pipeline", "Pipeline", "/console/pipeline", "p", "M1.5 6.5h3v3h-3zM11.5 2.5h3v3h-3zM11.5 10.5h3v3h-3zM4.5 8H8M11.5 4H8v8h3.5", ""},
		{"audit", "Audit trail", "/console/audit", "a", "M8 2.5a5.5 5.5 0 100 11 5.5 5.5 0 000-11zM8 5v3l2 1.5", ""},
		{"wallets", "Wallets", "/console/wallets", "w", "M12 5V3H2v10h12V5H2M11 9h.5", ""},
	}
}

// Queued is the length of the review queue, or empty.
func (v *pageRequest) Queued() string {
	if v.Waiting.Reviews >= api.MaxWaiting {
		return format.Sprintf("%d+", api.MaxWaiting)
	}
	return unlessZero(v.Waiting.Reviews)
}

func unlessZero(n int64) string {
	if n == 0 {
		return ""
	}
	return format.Number(n)
}
