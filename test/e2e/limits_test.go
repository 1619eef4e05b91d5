package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// flood opens many connections and sends the same bytes on each. The channel gets each answer's status, or 0 for a hang-up.
func (n *node) flood(connections int, request string) (statuses <-chan int, hangUp func()) {
	answered, data := make(chan int, connections), []byte(request)
	var all []net.Conn
	hangUp = func() {
		for _, c := range all {
			_ = c.Close()
		}
	}
	n.t.Cleanup(hangUp)
	for range connections {
		c, err := net.Dial("tcp", strings.TrimPrefix(n.URL, "http://"))
		require.NoError(n.t, err)
		all = append(all, c)
		go func() { _, _ = c.Write(data) }() // a refusal may cut it short
		go func() {
			resp, err := http.ReadResponse(bufio.NewReader(c), nil)
			if err != nil {
				answered <- 0
				return
			}
			_, _ = io.Copy(io.Discard, resp.Body)
			_ = resp.Body.Close()
			answered <- resp.StatusCode
		}()
	}
	return answered, hangUp
}

// requestHead is a request up to its body.
func requestHead(methodAndPath string, bodyBytes int, headers ...string) string {
	return fmt.Sprintf("%s HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: %d\r\n%s\r\n",
		methodAndPath, bodyBytes, strings.Join(append(headers, ""), "\r\n"))
}

// countStatuses counts the first answers by status.
func countStatuses(statuses <-chan int, first int) map[int]int {
	counts, timeout := map[int]int{}, time.After(patience)
	for range first {
		select {
		case status := <-statuses:
			counts[status]++
		case <-timeout:
			return counts
		}
	}
	return counts
}

// assertUnharmed checks that the process answers on a new connection, scores for each key, and has never needed much memory.
func (n *node) assertUnharmed(t *testing.T, keys ...string) {
	t.Helper()
	health, _ := n.flood(1, requestHead("GET /health", 0))
	assert.Equal(t, http.StatusOK, <-health)
	for _, key := range keys {
		placed := expect[orderJSON](n, http.StatusCreated, n.post("/orders", `{"customer":"ordinary","price":5}`, wait, bearer(key)))
		assert.NotEmpty(t, placed.Verdict)
	}
	build, _ := debug.ReadBuildInfo()
	process, err := procfs.NewProc(n.PID())
	if err != nil || slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return // only Linux tells, and the race detector multiplies memory
	}
	status, err := process.NewStatus()
	require.NoError(t, err)
	t.Logf("peak resident memory: %d MiB", status.VmHWM>>20)
	assert.Less(t, status.VmHWM>>20, uint64(800), "peak resident memory in MiB")
}

func TestHugeListsOfMistakesGetShortAnswers(t *testing.T) {
	_, n := running(t)
	key := n.issue("ingest", "careless")
	labels := func(count int) string { return `{"labels":[{}` + strings.Repeat(",{}", count-1) + `]}` }

	huge := labels(5_000_000)
	statuses, _ := n.flood(1, requestHead("POST /labels", len(huge), bearer(key))+huge)
	assert.Equal(t, http.StatusRequestEntityTooLarge, <-statuses)

	r := n.post("/labels", labels(10_000), bearer(key))
	problem := expect[problemJSON](n, http.StatusUnprocessableEntity, r)
	assert.Equal(t, 32, len(problem.Errors))
	assert.True(t, strings.HasSuffix(problem.Detail, "; and 9968 more"))

	r = n.post("/labels", `{"labels":[],"`+strings.Repeat("x", 1<<20)+`":1}`, bearer(key))
	assert.Equal(t, http.StatusUnprocessableEntity, r.status)
	assert.Less(t, len(r.body), 2000, "a name is not echoed whole")

	r = n.post("/orders/batch", lines(10_000, `{"id":"%d"`+strings.Repeat(`,"x":1`, 40)+`}`), bearer(key))
	batch := expect[batchJSON](n, http.StatusOK, r)
	assert.Equal(t, 10_000, batch.Refused)
	assert.Len(t, batch.Results[0].Error.Errors, 32)
	assert.Len(t, batch.Results[9_999].Error.Errors, 1, "each refused order keeps a cause")
	n.assertUnharmed(t, key)
}

func TestUnfinishedBodiesAreRefusedBeyondTheBudget(t *testing.T) {
	s, n := running(t)
	key := n.issue("ingest", "careless")
	statuses, hangUp := n.flood(300, requestHead("POST /orders/batch", 4<<20, bearer(key))+strings.Repeat(" ", 4<<20-1))
	assert.Equal(t, map[int]int{http.StatusTooManyRequests: 280}, countStatuses(statuses, 280))
	assert.Equal(t, 1000, expect[batchJSON](n, http.StatusOK, n.post("/orders/batch", lines(1000, `{"customer":"c%d","price":1}`))).Accepted,
		"another key has room")
	n.assertUnharmed(t, key, s.key)

	hangUp()
	eventually(t, "the key has its share again", func() bool {
		r, err := n.try(http.MethodPost, "/orders/batch", `{"customer":"c","price":1}`+strings.Repeat(" ", 60<<20), bearer(key))
		return err == nil && r.status == http.StatusOK
	})
}

func TestWaitersAreRefusedBeyondTheBudget(t *testing.T) {
	s, n := running(t)
	key := n.issue("ingest", "careless")
	n.score(`"id":"stored","customer":"Alice","price":1`)
	statuses, _ := n.flood(4100, requestHead("GET /orders/never", 0, wait, bearer(key)))
	counts := countStatuses(statuses, 4100-1024)
	assert.Equal(t, 4100-1024, counts[http.StatusTooManyRequests]+counts[0], "%v", counts)
	assert.Equal(t, http.StatusOK, n.do(http.MethodGet, "/orders/stored", "", wait, bearer(key)).status, "it needs no wait")
	n.assertUnharmed(t, key, s.key)
}

func TestAPostBeyondTheWaitersBudgetIsAcceptedWithoutAWait(t *testing.T) {
	t.Parallel()
	s := newSystem(t, addresses{})
	n := s.serve("--roles=api") // nothing is scored, so each wait goes on
	const body = `{"customer":"Alice","price":1}`
	statuses, _ := n.flood(1100, requestHead("POST /orders", len(body), wait, bearer(s.key))+body)
	assert.Equal(t, map[int]int{http.StatusAccepted: 1100 - 1024}, countStatuses(statuses, 1100-1024))
	assert.Equal(t, http.StatusOK, n.do(http.MethodGet, "/stats", "").status)
}

func TestAKeyBeyondItsRateIsToldToWait(t *testing.T) {
	t.Parallel()
	s := newSystem(t, addresses{})
	n := s.serve("--rate-limit=3")
	key := s.newKey("analyst")
	var refused response
	eventually(t, "the key is refused", func() bool {
		refused = n.do(http.MethodGet, "/console/review", "", bearer(key), "Accept: text/html")
		return refused.status != http.StatusOK
	})
	assert.Contains(t, expect[problemJSON](n, http.StatusTooManyRequests, refused).Detail, "3 requests a second")
	assert.Equal(t, "1", refused.header.Get("Retry-After"))
	n.assertUnharmed(t, s.newKey("ingest"))

	var commands sync.WaitGroup
	file := s.file("orders.jsonl", lines(400, `{"id":"o%[1]d","customer":"c%[1]d","price":1,"created_at":"2026-01-01T00:00:00Z"}`))
	for _, args := range [][]string{{"import", file}, {"simulate", "--count=20", "--force"}, {"rules", "list"}} {
		commands.Go(func() {
			out, err := n.program.With("SLUICE_API_KEY=" + key).Command(args...).CombinedOutput()
			assert.NoError(t, err, "%s waits and goes on: %s", args, out)
		})
	}
	commands.Wait()
	assert.Equal(t, []int{400}, query[int](s, `SELECT count(*) FROM orders WHERE id ~ '^o\d+$'`))
}

func TestAPageOfLargeOrdersEndsEarly(t *testing.T) {
	_, n := running(t)
	n.post("/orders/batch", lines(150, `{"customer":"c%d","price":1,"product":"`+strings.Repeat("x", 60_000)+`"}`))
	n.settle(150, 0)
	first := get[pageJSON[orderJSON]](n, "/orders?limit=1000")
	require.NotEmpty(t, first.NextCursor)
	rest := get[pageJSON[orderJSON]](n, "/orders?limit=1000&cursor="+first.NextCursor)
	assert.Equal(t, 150, len(first.Items)+len(rest.Items))
	assert.Empty(t, rest.NextCursor)
}

func TestPreferencesThatAreNotUnderstoodAreIgnored(t *testing.T) {
	_, n := running(t)
	const body = `{"id":"o1","customer":"Alice","price":1}`
	assert.Equal(t, "placed", expect[orderJSON](n, http.StatusCreated, n.post("/orders", body, "Prefer: wait=5s")).Status)
	assert.Equal(t, "confirmed", get[orderJSON](n, "/orders/o1", "Prefer: wait=5s, respond-async", wait).Verdict)
}
