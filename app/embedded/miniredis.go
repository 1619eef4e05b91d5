package embedded

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/alicebob/miniredis/v2"
	miniserver "github.com/alicebob/miniredis/v2/server"
)

// miniredisServer adds what Sluice needs and miniredis lacks: a running clock,
// and the INFO fields by which a restart or an eviction is noticed.
type miniredisServer struct {
	redis     *miniredis.Miniredis
	stopClock context.CancelFunc
}

func startMiniredis(addr, password string) (*miniredisServer, error) {
	redis := miniredis.NewMiniRedis()
	redis.RequireAuth(password)
	if err := redis.StartAddr(addr); err != nil {
		return nil, fmt.Errorf("start miniredis: %w", err)
	}
	answerInfo(redis.Server(), rand.Text())
	ctx, cancel := context.WithCancel(context.Background())
	go runClock(ctx, redis)
	return &miniredisServer{redis: redis, stopClock: cancel}, nil
}

func answerInfo(srv *miniserver.Server, runID string) {
	sections := []struct{ name, text string }{
		{"server", "# Server\r\nrun_id:" + runID + "\r\n"},
		{"stats", "# Stats\r\nevicted_keys:0\r\n"},
	}
	srv.SetPreHook(func(peer *miniserver.Peer, command string, args ...string) bool {
		if command != "INFO" {
			return false
		}
		var reply []string
		for _, section := range sections {
			asked := func(arg string) bool { return strings.EqualFold(arg, section.name) }
			if len(args) == 0 || slices.ContainsFunc(args, asked) {
				reply = append(reply, section.text)
			}
		}
		// Going through ECHO keeps the password check and MULTI's queueing.
		srv.Dispatch(peer, []string{"ECHO", strings.Join(reply, "\r\n")})
		return true
	})
}

// runClock ages the keys. A key can expire up to one step early or late.
func runClock(ctx context.Context, redis *miniredis.Miniredis) {
	const shortestStep = 100 * time.Millisecond
	for last, step := time.Now(), shortestStep; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(step):
		}
		now := time.Now()
		redis.FastForward(now.Sub(last))
		// A step sorts every key under the lock; keep that to 2% of the time.
		last, step = now, max(shortestStep, 50*time.Since(now))
	}
}

func (m *miniredisServer) Stop() error {
	m.stopClock()
	m.redis.Close()
	return nil
}

func (m *miniredisServer) Kill() error { return m.Stop() }

func (m *miniredisServer) PID() int { return os.Getpid() }
