//go:build unix

package main

import (
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEachPlantStillFitsTheProduct(t *testing.T) {
	for name, p := range plantedBugs {
		_, err := p.overlay(t.TempDir())
		assert.NoError(t, err, name)
	}
	_, err := plantedBug{file: "main.go", original: "no such text"}.overlay(t.TempDir())
	assert.ErrorContains(t, err, `main.go has "no such text" 0 times`)
}

func TestASeedDecidesThePlanAndAShortOneHasEveryKind(t *testing.T) {
	plan := func(seed uint64) []*fault { return planFaults(rand.New(rand.NewPCG(seed, 1)), len(kinds), time.Second) }
	assert.Equal(t, plan(1), plan(1))
	assert.NotEqual(t, plan(1), plan(2))
	seen := map[*kind]bool{}
	for _, f := range plan(1) {
		seen[f.kind] = true
	}
	assert.Len(t, seen, len(kinds))
}

func TestEachRestoreHasABackupOfItsOwn(t *testing.T) {
	for _, count := range []int{1, 20, 200, 1000} {
		restores, backedUp := 0, false
		for _, f := range planFaults(rand.New(rand.NewPCG(uint64(count), 1)), count, time.Second) {
			backedUp = backedUp || f.backUp
			if f.kind == restoring {
				assert.True(t, backedUp)
				restores, backedUp = restores+1, false
			}
		}
		assert.Positive(t, restores, "in a campaign of %d faults", count)
	}
}

func TestACutLosesTheReplyAndNotTheRequest(t *testing.T) {
	var served atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { served.Add(1) }))
	defer server.Close()
	p, err := newProxy(server.Listener.Addr().String())
	require.NoError(t, err)
	defer p.Close()
	post := func() error {
		resp, err := server.Client().Post("http://"+p.Addr().String(), "text/plain", nil)
		if err != nil {
			return err
		}
		return resp.Body.Close()
	}
	require.NoError(t, post())
	p.cut(time.Hour)
	assert.ErrorIs(t, post(), io.EOF)
	assert.EqualValues(t, 2, served.Load())
	assert.NoError(t, post(), "a new connection is left alone")
}
