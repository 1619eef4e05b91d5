package main

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnAnswerNeedsItsOwnOrdersVerdict(t *testing.T) {
	assert.NoError(t, checkVerdict([]byte(`{"id":"A1","verdict":"confirmed"}`), "A1"))
	assert.Error(t, checkVerdict([]byte(`{"id":"B2","verdict":"confirmed"}`), "A1"))
	assert.Error(t, checkVerdict([]byte(`{"id":"A1","verdict":""}`), "A1"))
	assert.Error(t, checkVerdict([]byte(`{"id":"A1","status":"placed"}`), "A1"))
}

func TestTheProviderNoticesMissingRepeatedAndExtraCharges(t *testing.T) {
	p, err := startProvider()
	require.NoError(t, err)
	defer func() { assert.NoError(t, p.close()) }()
	charge := func(id string) {
		resp, err := http.Post(p.url(), "application/json", strings.NewReader(`{"order_id":"`+id+`"}`))
		require.NoError(t, err)
		require.NoError(t, resp.Body.Close())
	}

	charge("a")
	assert.ErrorContains(t, p.checkChargedOnce([]string{"a", "b"}), "b was charged 0 times")
	charge("b")
	assert.NoError(t, p.checkChargedOnce([]string{"a", "b"}))
	assert.ErrorContains(t, p.checkChargedOnce([]string{"a"}), "2 were charged")
	charge("a")
	assert.ErrorContains(t, p.checkChargedOnce([]string{"a", "b"}), "a was charged 2 times")
}

func TestBothBuildsShareRulesUnlessARowHasItsOwn(t *testing.T) {
	against := &turn{bench: &bench{sharedRules: "shared.yaml"}}
	assert.Equal(t, []string{"--roles=score", "--rules", "shared.yaml"}, against.withRules("--roles=score"))
	assert.Equal(t, []string{"--rules", "own.yaml"}, against.withRules("--rules", "own.yaml"))
	assert.Empty(t, (&turn{bench: &bench{}}).withRules())
}
