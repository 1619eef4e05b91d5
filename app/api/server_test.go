package api

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/app/internal/apikey"
)

// patience only keeps a broken test from hanging.
const patience = 20 * time.Second

func newTestServer(dev bool) *Server {
	return NewServer(Process{Dev: dev, Log: slog.New(slog.DiscardHandler), Metrics: prometheus.NewRegistry()})
}

// serving returns the address of a Server that has the handler at /page.
func serving(t *testing.T, dev bool, l limits, page http.HandlerFunc) string {
	t.Parallel()
	f := newTestServer(dev)
	f.limits = l
	f.Open(&Backend{Pages: []Mount{{"/page", apikey.Analyst, page}, {"/sign-in", apikey.Anyone, page}}})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	stopped := make(chan error)
	go func() { stopped <- f.Serve(t.Context(), listener) }()
	t.Cleanup(func() { assert.NoError(t, <-stopped) })
	return listener.Addr().String()
}

// send opens a connection, and writes the start of a request.
func send(t *testing.T, addr, format string, args ...any) net.Conn {
	c, err := net.Dial("tcp", addr)
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.Close() })
	require.NoError(t, c.SetDeadline(time.Now().Add(patience)))
	_, err = fmt.Fprintf(c, format, args...)
	require.NoError(t, err)
	return c
}

const (
	postHead = "POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n"
	getHead  = "GET %s HTTP/1.1\r\nHost: localhost\r\n\r\n"
)

func status(t *testing.T, c net.Conn) string {
	t.Helper()
	reply := make([]byte, 4096)
	_, err := io.ReadAtLeast(c, reply, len("HTTP/1.1 200"))
	require.NoError(t, err)
	return string(reply[9:12])
}

func within[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		t.Fatal("nothing came")
	}
	return value
}

func TestARouteWithoutARoleCannotBeServed(t *testing.T) {
	for _, role := range []apikey.Role{"", "root"} {
		assert.PanicsWithValue(t, `the route "GET /new" has no role`, func() {
			newTestServer(true).Open(&Backend{Pages: []Mount{{"GET /new", role, http.NotFoundHandler()}}})
		})
	}
}

func TestARefusalDoesNotWaitForTheBody(t *testing.T) {
	addr := serving(t, false, limits{time.Hour, time.Hour, 10}, http.NotFound)
	assert.Equal(t, "401", status(t, send(t, addr, postHead, "/orders", 100)))
	assert.Equal(t, "431", status(t,
		send(t, addr, "GET /health HTTP/1.1\r\nHost: localhost\r\nCookie: %s\r\n\r\n", strings.Repeat("a", 40_000))))
}

func TestSlowSendersAreCutOff(t *testing.T) {
	addr := serving(t, true, limits{300 * time.Millisecond, time.Hour, 10}, http.NotFound)
	headers := send(t, addr, "POST /rules/check HTTP/1.1\r\n")
	small := send(t, addr, postHead+"{", "/rules/check", 100)
	stalled := send(t, addr, postHead+"%s", "/rules/check", 1<<20, strings.Repeat(" ", 900<<10))
	dripping := send(t, addr, postHead, "/rules/check", 1<<20)
	go func() {
		for err := error(nil); err == nil; time.Sleep(20 * time.Millisecond) {
			_, err = dripping.Write([]byte(" "))
		}
	}()
	_, err := io.ReadAll(headers)
	require.NoError(t, err, "the server hangs up")
	for _, c := range []net.Conn{small, stalled, dripping} {
		assert.Equal(t, "408", status(t, c))
	}

	cutShort := send(t, addr, postHead+"{", "/rules/check", 100)
	require.NoError(t, cutShort.(*net.TCPConn).CloseWrite())
	assert.Equal(t, "400", status(t, cutShort))
}

func TestASteadyUploadAndALongHandlerOutlastTheLimits(t *testing.T) {
	const limit, pieces = 2 * time.Second, 25
	addr := serving(t, true, limits{limit, limit, 10}, func(w http.ResponseWriter, r *http.Request) {
		_, err := io.Copy(io.Discard, r.Body)
		time.Sleep(limit * 5 / 4)
		if err != nil || r.Context().Err() != nil {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	small, large := send(t, addr, postHead+"{}", "/page", 2), send(t, addr, postHead, "/page", pieces*smallBodyBytes)
	for range pieces {
		time.Sleep(limit / 20)
		_, err := large.Write(make([]byte, smallBodyBytes))
		require.NoError(t, err)
	}
	assert.Equal(t, "200", status(t, small))
	assert.Equal(t, "200", status(t, large))
}

func TestAReaderThatStopsIsCutOff(t *testing.T) {
	ended := make(chan error, 1)
	addr := serving(t, true, limits{time.Hour, 200 * time.Millisecond, 10}, func(w http.ResponseWriter, r *http.Request) {
		for err := error(nil); err == nil; {
			_, err = w.Write(make([]byte, 1<<20))
		}
		ended <- r.Context().Err()
	})
	send(t, addr, getHead, "/page")
	assert.Equal(t, context.Canceled, within(t, ended))
}

func TestAtTheLimitIdleConnectionsMakeWayAndBusyOnesDoNot(t *testing.T) {
	entered, finish := make(chan bool, 2), make(chan bool)
	addr := serving(t, true, limits{time.Hour, time.Hour, 2}, func(http.ResponseWriter, *http.Request) {
		entered <- true
		<-finish
	})
	for range 5 {
		assert.Equal(t, "200", status(t, send(t, addr, getHead, "/health")))
	}
	first := send(t, addr, getHead, "/page")
	within(t, entered)
	second := send(t, addr, getHead, "/page")
	within(t, entered)
	third := send(t, addr, getHead, "/page")
	assert.Never(t, func() bool { return len(entered) > 0 }, 300*time.Millisecond, 20*time.Millisecond)
	close(finish)
	for _, c := range []net.Conn{first, second, third} {
		assert.Equal(t, "200", status(t, c))
	}
}
