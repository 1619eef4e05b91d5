package api

import (
	"encoding/base64"
	"math"
	"strconv"
)

// pageOf makes a page from up to Limit+1 items. An extra item means that another page follows.
func pageOf[T any](p Paging, items []T, cursorOf func(T) string) Page[T] {
	if len(items) <= p.Limit {
		return Page[T]{Items: items}
	}
	return Page[T]{items[:p.Limit], cursorOf(items[p.Limit-1])}
}

// before decodes the cursor of a list that is sorted by descending number.
func (p Paging) before() (int64, error) {
	if p.Cursor == "" {
		return math.MaxInt64, nil
	}
	n, err := strconv.ParseInt(p.Cursor, 10, 64)
	if err != nil {
		return 0, errCursor
	}
	return n, nil
}

// after decodes a cursor that textCursor made.
func (p Paging) after() (string, error) {
	text, err := base64.RawURLEncoding.DecodeString(p.Cursor)
	if err != nil {
		return "", errCursor
	}
	return string(text), nil
}

func textCursor(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) }
