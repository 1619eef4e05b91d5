//go:build real

package upgrade

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	json "github.com/go-json-experiment/json/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// reading is a page of the API that must read the same after an upgrade. Objects may gain members.
type reading struct {
	path    string
	grows   bool     // its lists may gain items, from the work that was unfinished
	changes []string // members that the unfinished work changes
	// fingerprints lets a card number that was stored in clear become a fingerprint.
	fingerprints bool
	before       any
}

var cardNumber = regexp.MustCompile(`^(\d\.?){12,19}$`)

func (r reading) isFingerprinted(member string, was, is any) bool {
	return r.fingerprints && member == "card" && cardNumber.MatchString(fmt.Sprint(was)) && strings.HasPrefix(fmt.Sprint(is), "fp_")
}

func (in *installation) readJSON(path string) any {
	in.Helper()
	return parseJSON(in.T, in.get(path).body)
}

// parseJSON keeps numbers as they were written.
func parseJSON(t *testing.T, text []byte) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	require.NoError(t, decoder.Decode(&value))
	return value
}

// differences names all that was in before and is changed or missing in after.
func (r reading) differences(at string, before, after any) (found []string) {
	switch before := before.(type) {
	case map[string]any:
		after, ok := after.(map[string]any)
		if !ok {
			return []string{at + " is no longer an object"}
		}
		for name, was := range before {
			is, kept := after[name]
			if !kept {
				found = append(found, fmt.Sprintf("%s.%s was %v, and is gone", at, name, was))
			} else if !slices.Contains(r.changes, name) && !r.isFingerprinted(name, was, is) {
				found = append(found, r.differences(at+"."+name, was, is)...)
			}
		}
	case []any:
		after, ok := after.([]any)
		if !ok || len(after) < len(before) || len(after) > len(before) && !r.grows {
			return []string{fmt.Sprintf("%s had %d items, and has %d:\n%v\n%v", at, len(before), len(after), before, after)}
		}
		for i, was := range before {
			// Skip new items, while enough are left.
			for len(after) > len(before)-i && r.differences(at, was, after[0]) != nil {
				after = after[1:]
			}
			found = append(found, r.differences(fmt.Sprintf("%s[%d]", at, i), was, after[0])...)
			after = after[1:]
		}
	default:
		if before != after {
			return []string{fmt.Sprintf("%s was %v, and is %v", at, before, after)}
		}
	}
	return found
}

func TestDifferencesAllowOnlyAdditions(t *testing.T) {
	const before = `{"items":[{"id":"a","price":1.50},{"id":"b","label":null}]}`
	for _, c := range []struct {
		after       string
		grows, same bool
	}{
		{`{"items":[{"id":"a","price":1.50,"new":1},{"id":"b","label":null}],"new":1}`, false, true},
		{`{"items":[{"id":"c"},{"id":"a","price":1.50},{"id":"d"},{"id":"b","label":null}]}`, true, true},
		{`{"items":[{"id":"c"},{"id":"a","price":1.50},{"id":"b","label":null}]}`, false, false},
		{`{"items":[{"id":"b","label":null},{"id":"a","price":1.50}]}`, true, false},
		{`{"items":[{"id":"a","price":1.5},{"id":"b","label":null}]}`, true, false},
		{`{"items":[{"id":"a","price":1.50},{"id":"b"}]}`, true, false},
		{`{"items":[{"id":"a","price":1.50}]}`, true, false},
	} {
		found := reading{grows: c.grows}.differences("", parseJSON(t, []byte(before)), parseJSON(t, []byte(c.after)))
		assert.Equal(t, c.same, found == nil, "%s: %v", c.after, found)
	}
}
