package api

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestABudgetIsNeverOverdrawnAndKeepsRoomForANewcomer(t *testing.T) {
	const total = 1000
	random, b := rand.New(rand.NewPCG(1, 2)), &budget{free: total}
	shares := []*allocation{{budget: b}, {budget: b}, {budget: b}}
	for range 100_000 {
		s := shares[random.IntN(len(shares))]
		if random.IntN(20) == 0 {
			s.release(random.Int64N(s.held + 1))
		} else {
			s.take(1 + random.Int64N(100))
		}
		require.EqualValues(t, total, b.free+shares[0].held+shares[1].held+shares[2].held)
		require.LessOrEqual(t, s.held, int64(total/2))
		require.GreaterOrEqual(t, b.free, int64(total/8))
	}
}

func TestSlowStrangersMakeWayForHealthAndSignIn(t *testing.T) {
	addr := serving(t, false, limits{time.Hour, time.Hour, 8}, func(_ http.ResponseWriter, r *http.Request) { _, _ = io.ReadAll(r.Body) })
	for _, slow := range []string{
		"", "GET /health HTTP/1.1\r\n", fmt.Sprintf(postHead, "/sign-in", 100), fmt.Sprintf(postHead, "/orders", 100),
		"GET /openapi.json HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100\r\n\r\n",
	} {
		for range 8 {
			send(t, addr, "%s", slow)
		}
		assert.Equal(t, "200", status(t, send(t, addr, getHead, "/health")), slow)
		assert.Equal(t, "200", status(t, send(t, addr, postHead+"key=1", "/sign-in", 5)), slow)
	}
}

func TestBodiesAndHeadersThatWouldGrowInMemoryAreRefused(t *testing.T) {
	addr := serving(t, true, defaultLimits, func(http.ResponseWriter, *http.Request) {})
	post := func(path, body string) string { return status(t, send(t, addr, postHead+"%s", path, len(body), body)) }
	assert.Equal(t, "413", post("/lists", "["+strings.Repeat("0,", maxJSONTokens)+"0]"))
	assert.Equal(t, "413", post("/lists", "{\"\xff\":0,"+strings.Repeat(`"a":0,`, maxJSONTokens/2)+`"a":0}`), "however it is spelt")
	assert.Equal(t, "400", post("/rules/check", strings.Repeat("[", 9000)))
	assert.Equal(t, "413", status(t, send(t, addr, postHead, "/sign-in", 1<<20)))
	assert.Equal(t, "200", post("/page", strings.Repeat("\n", 10_000)), "a body's lines are no headers")
	assert.Equal(t, "400", status(t, send(t, addr, "GET /health HTTP/1.1\r\nHost: localhost\r\n%s\r\n", strings.Repeat("A: b\r\n", 4000))))
}

func TestABodyOfUnknownLengthCountsAsItArrives(t *testing.T) {
	entered, finish := make(chan bool, 3), make(chan bool)
	addr := serving(t, true, defaultLimits, func(http.ResponseWriter, *http.Request) {
		entered <- true
		<-finish
	})
	upload := func() net.Conn {
		c := send(t, addr, "POST /page HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n", maxPageBodyBytes)
		go func() { _, _ = io.WriteString(c, strings.Repeat("a", maxPageBodyBytes)+"\r\n0\r\n\r\n") }()
		return c
	}
	for range 2 {
		upload()
		within(t, entered)
	}
	assert.Equal(t, "429", status(t, upload()))
	close(finish)
}

func TestOnlySomeOfACallersRequestsWorkAtOnce(t *testing.T) {
	entered, finish := make(chan bool, 2*maxActiveRequests), make(chan bool)
	addr := serving(t, true, defaultLimits, func(http.ResponseWriter, *http.Request) {
		entered <- true
		<-finish
	})
	var all []net.Conn
	for range 2 * maxActiveRequests {
		all = append(all, send(t, addr, getHead, "/page"))
	}
	for range maxActiveRequests {
		within(t, entered)
	}
	assert.Equal(t, "200", status(t, send(t, addr, getHead, "/health")))
	assert.Never(t, func() bool { return len(entered) > 0 }, 200*time.Millisecond, 20*time.Millisecond)
	close(finish)
	for _, c := range all {
		assert.Equal(t, "200", status(t, c))
	}
}

func TestPreferences(t *testing.T) {
	for header, want := range map[string]preferences{
		"wait=5":                          {wait: 5 * time.Second},
		`Wait = "0.5"; x=y`:               {wait: time.Second / 2},
		"wait":                            {wait: defaultWait},
		"wait=900":                        {wait: maxWait},
		"wait=5s":                         {},
		"wait=-1, wait=nan":               {},
		"wait=5s, wait=2, return=minimal": {wait: 2 * time.Second, minimal: true},
		"wait=1, wait=2":                  {wait: time.Second},
		`note="a, wait=9", respond-async`: {},
		"return=other, return=minimal":    {minimal: true},
		"Ordered, wait=1":                 {wait: time.Second, ordered: true},
	} {
		assert.Equal(t, want, parsePrefer([]string{header}), header)
	}
}
