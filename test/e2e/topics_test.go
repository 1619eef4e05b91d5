package e2e

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
)

func TestACompactedTopicIsNoticedAndRefused(t *testing.T) {
	s, n := running(t)
	setPolicy := func(policy string) {
		change := []kadm.AlterConfig{{Name: "cleanup.policy", Value: &policy}}
		altered, err := kadm.NewClient(s.kafka()).AlterTopicConfigs(t.Context(), change, s.name("orders"))
		require.NoError(t, err)
		require.NoError(t, altered[0].Err)
	}
	complaint := "topic " + s.name("orders") + " has cleanup.policy=compact,delete"
	setPolicy("compact,delete")
	eventually(t, "/ready names the topic", func() bool { return n.readyMentions(complaint) })
	require.NoError(t, n.Stop())
	assert.Contains(t, s.exits(1, s.program, "verify"), complaint)
	assert.Contains(t, s.exits(1, s.program, "serve", "--listen=127.0.0.1:0"), complaint)

	setPolicy("delete")
	eventually(t, "verify is clean", func() bool { _, code := run(t, s.program, "verify"); return code == 0 })
}

func TestTheTopicsOfDeadLettersGetARetention(t *testing.T) {
	t.Parallel()
	s := newSystem(t, addresses{})
	admin := kadm.NewClient(s.kafka())
	_, err := admin.CreateTopic(t.Context(), 3, 1, map[string]*string{"retention.ms": new("-1")}, s.name("dead-letters"))
	require.NoError(t, err)
	s.serve("--roles=api", "--retention=1h")
	for topic, want := range map[string]string{"dead-letters": "3600000", "replays": "3600000", "audit": "-1"} {
		eventually(t, topic+" is kept for "+want, func() bool {
			described, err := admin.DescribeTopicConfigs(t.Context(), s.name(topic))
			require.NoError(t, err)
			return slices.ContainsFunc(described[0].Configs, func(c kadm.Config) bool { return c.Key == "retention.ms" && c.MaybeValue() == want })
		})
	}
}
