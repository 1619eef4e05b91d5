package importer

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"sluice/app/api"
	"sluice/app/client"
	"sluice/handlers/order"
)

const oneRow = "customer,price\na,1\n"

// manyRows gives rising prices to fifty customers in turn.
func manyRows(n int) string {
	var b strings.Builder
	b.WriteString("customer,price\n")
	for i := range n {
		fmt.Fprintf(&b, "c%d,%d\n", i%50, i)
	}
	return b.String()
}

func TestImportingAgainChangesNothing(t *testing.T) {
	s, opts := newServer(t), files(t, "customer,price\na,1\na,1\nb,-1\n")
	for _, want := range [][4]int{{3, 2, 0, 1}, {3, 0, 2, 1}} {
		report, err := Run(t.Context(), s.Client, opts)
		require.NoError(t, err)
		require.Equal(t, want, counts(report))
	}
}

func TestRowsKeepTheirOrderThroughOutages(t *testing.T) {
	const rows = 10_000
	s := newServer(t)
	var overfull atomic.Bool
	s.before = func(w http.ResponseWriter, call, rows int) bool {
		overfull.CompareAndSwap(false, rows*batchesInFlight > 2000)
		switch call % 7 {
		case 1:
			panic(http.ErrAbortHandler)
		case 3:
			w.WriteHeader(http.StatusServiceUnavailable)
			return true
		}
		return false
	}
	s.after = func(call int, result *api.BatchResult) {
		if call%7 == 5 && result.ID < "8" {
			result.Status = []int{202, 503}[call%2]
		}
	}
	report, err := Run(t.Context(), s.Client, files(t, manyRows(rows)))
	require.NoError(t, err)
	require.Equal(t, [4]int{rows, rows, 0, 0}, counts(report))
	require.Len(t, s.stored, rows)
	require.False(t, overfull.Load())
	for i, o := range s.stored {
		require.Equal(t, order.Int(int64(i)).String(), o.Price.String())
	}
}

func TestTheLaterOfTwoRowsWithOneIDIsRefused(t *testing.T) {
	text, want := "id,customer,price\n", []int{}
	for i := range 100 {
		text += fmt.Sprintf("%d,a%[1]d,1\n%[1]d,b%[1]d,1\n", i)
		want = append(want, 2*i+3)
	}
	opts := files(t, text)
	report, err := Run(t.Context(), newServer(t).Client, opts)
	require.NoError(t, err)
	require.Equal(t, []Refusal{{"id … is taken", 100, []FileLines{{opts.Files[0], want}}}}, report.Refusals)
}

func TestDeadLetterIsAFailure(t *testing.T) {
	s := newServer(t)
	s.after = func(_ int, result *api.BatchResult) {
		result.Status, result.DeadLetter = 202, &api.DeadLetterRef{Error: "boom"}
	}
	opts := files(t, oneRow)
	opts.Patience = time.Nanosecond
	report, err := Run(t.Context(), s.Client, opts)
	require.NoError(t, err)
	require.Equal(t, [4]int{1, 0, 0, 1}, counts(report))
	require.Contains(t, report.Refusals[0].Cause, "boom")
}

func TestSmallBodyLimit(t *testing.T) {
	s := newServer(t)
	s.before = func(w http.ResponseWriter, _, rows int) bool {
		if rows > 20 {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		}
		return rows > 20
	}
	report, err := Run(t.Context(), s.Client, files(t, manyRows(1000)))
	require.NoError(t, err)
	require.Equal(t, [4]int{1000, 1000, 0, 0}, counts(report))
}

func TestStops(t *testing.T) {
	for _, c := range []struct {
		status     int
		body, want string
	}{
		{400, `{"detail":"bad batch\u001b"}`, `^bad batch\\x1b$`},
		{401, `{"detail":"no key"}`, `asks for a key`},
		{503, `{"detail":"Kafka is down"}`, `^gave up .* Kafka is down$`},
		{200, `{"results":[{"status":202}]}`, `^gave up .* not scored`},
		{200, `{}`, `^http.* does not answer like Sluice`},
		{200, ``, `^http.* does not answer like Sluice`},
	} {
		s, opts := newServer(t), files(t, oneRow)
		s.before = func(w http.ResponseWriter, _, _ int) bool {
			w.WriteHeader(c.status)
			_, _ = w.Write([]byte(c.body))
			return true
		}
		opts.Patience = time.Nanosecond
		report, err := Run(t.Context(), s.Client, opts)
		require.Error(t, err)
		require.Regexp(t, c.want, err.Error())
		require.Equal(t, [4]int{1, 0, 0, 0}, counts(report))
	}
}

func TestNoServerFailsAtOnce(t *testing.T) {
	gone := httptest.NewServer(nil)
	gone.Close()
	opts := files(t, manyRows(5000))
	opts.Patience = time.Nanosecond
	_, err := Run(t.Context(), client.Client{URL: gone.URL}, opts)
	require.Error(t, err)
	require.Regexp(t, "^cannot reach Sluice", err.Error())
}

func TestCancel(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	s := newServer(t)
	s.after = func(_ int, result *api.BatchResult) {
		result.Status = 202
		cancel()
	}
	_, err := Run(ctx, s.Client, files(t, "id,"+strings.ReplaceAll(manyRows(5000), "\nc", "\n1,c")))
	require.ErrorIs(t, err, context.Canceled)
}
