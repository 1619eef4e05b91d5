//go:build real

package upgrade

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	json "github.com/go-json-experiment/json/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/app/embedded/child"
	"sluice/test/rig"
	"sluice/test/servers"
)

// patience only keeps a broken test from hanging.
const patience = 2 * time.Minute

// installation is one user's data, and the process that is running on it.
type installation struct {
	*testing.T
	command    string // dev or serve
	env        []string
	hasCardKey bool
	brokers    []string
	prefix     string // of its topics and groups
	database   string
	adminKey   string
	process    *rig.Process
}

func inDevFolder(t *testing.T) *installation {
	port, err := child.FreePort()
	require.NoError(t, err)
	return &installation{
		T: t, command: "dev", hasCardKey: true, brokers: []string{fmt.Sprint("127.0.0.1:", port)},
		env: []string{"SLUICE_DATA=" + filepath.Join(t.TempDir(), "data"), fmt.Sprint("SLUICE_KAFKA_PORT=", port)},
	}
}

func onServers(t *testing.T) *installation {
	in := onServersWithoutCardKey(t)
	in.env, in.hasCardKey = append(in.env, "SLUICE_CARD_KEY=a key for the tests only"), true
	return in
}

func onServersWithoutCardKey(t *testing.T) *installation {
	in := &installation{T: t, command: "serve", brokers: servers.Kafka(t), database: servers.Postgres(t), prefix: rand.Text()[:8] + "."}
	in.env = []string{
		"SLUICE_KAFKA_BROKERS=" + strings.Join(in.brokers, ","), "SLUICE_DATABASE_URL=" + in.database,
		"SLUICE_REDIS_URL=" + servers.Redis(t), "SLUICE_GROUP=" + in.prefix + "workers",
		"SLUICE_ORDERS_TOPIC=" + in.prefix + "orders", "SLUICE_DECIDED_TOPIC=" + in.prefix + "orders.decided",
		"SLUICE_DEAD_LETTERS_TOPIC=" + in.prefix + "dead-letters", "SLUICE_REPLAYS_TOPIC=" + in.prefix + "replays",
		"SLUICE_PAYMENTS_TOPIC=" + in.prefix + "payments", "SLUICE_AUDIT_TOPIC=" + in.prefix + "audit",
	}
	return in
}

var (
	databaseInBanner = regexp.MustCompile(`psql '([^']+)'`)
	warnings         = regexp.MustCompile(`.*\b(WARN|WRN|ERROR|ERR|panic)\b.*`)
)

// start stops the process that is running, if any, and runs program in its place.
func (in *installation) start(program rig.Program, flags ...string) {
	in.Helper()
	in.stop()
	program = program.With(in.env...)
	process, err := program.Start(in.TempDir(), "sluice", slices.Concat([]string{in.command}, flags)...)
	require.NoError(in, err)
	in.process = process
	in.Cleanup(func() {
		assert.NoError(in, process.Stop())
		if log := process.Log(); in.Failed() && process == in.process {
			in.Logf("the last process logged:\n%s", strings.Join(warnings.FindAllString(log, 20), "\n"))
		}
	})
	ctx, cancel := context.WithTimeout(in.Context(), patience)
	defer cancel()
	require.NoError(in, process.AwaitReady(ctx))

	if in.command == "dev" {
		in.await("the banner is printed", func() bool { return databaseInBanner.MatchString(process.Log()) })
		in.database = databaseInBanner.FindStringSubmatch(process.Log())[1]
	} else if in.adminKey == "" {
		in.adminKey, err = program.NewKey("", "admin")
		require.NoError(in, err)
	}
}

func (in *installation) stop() {
	if in.process != nil {
		require.NoError(in, in.process.Stop())
	}
}

func (in *installation) await(what string, holds func() bool) {
	in.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(50 * time.Millisecond) {
		require.True(in, time.Now().Before(deadline), "gave up waiting until %s", what)
	}
}

// produce writes a record to the orders topic, as another program would.
func (in *installation) produce(key, value string) {
	in.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(in.brokers...), kgo.DefaultProduceTopic(in.prefix+"orders"))
	require.NoError(in, err)
	defer client.Close()
	require.NoError(in, client.ProduceSync(in.Context(), kgo.KeyStringRecord(key, value)).FirstErr())
}

// verify runs the current version's command, which must succeed, and returns what it printed.
func (in *installation) verify(flags ...string) string {
	in.Helper()
	args := append([]string{"verify", "--url", in.process.URL}, flags...)
	out, err := current.With("SLUICE_API_KEY=" + in.adminKey).Command(args...).CombinedOutput()
	assert.NoError(in, err, "%s", out)
	return string(out)
}

type reply struct {
	status int
	header http.Header
	body   []byte
}

// call sends a request, as the admin unless a header says otherwise. Each header is "Name: value".
func (in *installation) call(method, path, body string, headers ...string) reply {
	in.Helper()
	req, err := http.NewRequestWithContext(in.Context(), method, in.process.URL+path, strings.NewReader(body))
	require.NoError(in, err)
	req.Header.Set("Content-Type", "application/json")
	if in.adminKey != "" {
		req.Header.Set("Authorization", "Bearer "+in.adminKey)
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		req.Header.Set(name, value)
	}
	resp, err := (&http.Client{Timeout: patience}).Do(req)
	require.NoError(in, err)
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	require.NoError(in, err)
	return reply{resp.StatusCode, resp.Header, data}
}

// must is call for a request that has to succeed.
func (in *installation) must(method, path, body string, headers ...string) reply {
	in.Helper()
	r := in.call(method, path, body, headers...)
	require.Less(in, r.status, 300, "%s %s %s: %s", method, path, body, r.body)
	return r
}

func (in *installation) get(path string) reply {
	in.Helper()
	return in.must(http.MethodGet, path, "")
}

func (in *installation) post(path, body string, headers ...string) reply {
	in.Helper()
	return in.must(http.MethodPost, path, cmp.Or(body, "{}"), headers...)
}

func decode[T any](in *installation, r reply) (value T) {
	in.Helper()
	require.NoError(in, json.Unmarshal(r.body, &value), "%s", r.body)
	return value
}

func items[T any](in *installation, path string) []T {
	in.Helper()
	return decode[struct{ Items []T }](in, in.get(path)).Items
}

// scored spells out the wire format, since the product's types change with the product.
type scored struct {
	ID, Status   string
	ScoredAt     time.Time `json:"scored_at"`
	RulesVersion int       `json:"rules_version"`
	Features     map[string]json.Number
	Reasons      []struct{ Rule string }
	Label        *struct{ Fraud bool }
	Payment      *struct{ Status string }
}

const waitForVerdict = "Prefer: wait=60"

func (in *installation) score(order string) scored {
	in.Helper()
	r := in.post("/orders", order, waitForVerdict)
	require.Equal(in, http.StatusCreated, r.status, "%s has no verdict", order)
	return decode[scored](in, r)
}

func (in *installation) awaitPayment(id, status string) {
	in.Helper()
	in.await(fmt.Sprintf("the payment of %s is %s", id, status), func() bool {
		r := in.call(http.MethodGet, "/payments/"+id, "")
		return r.status == http.StatusOK && decode[struct{ Status string }](in, r).Status == status
	})
}
