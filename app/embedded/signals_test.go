//go:build unix

package embedded_test

import (
	"context"
	"io"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"syscall"
	"testing"
	"time"

	json "github.com/go-json-experiment/json/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/app/embedded"
	"sluice/test/servers"
)

const (
	ownerVariable = "EMBEDDED_TEST_OWNER_DIR"
	patience      = time.Minute
	pause         = 10 * time.Millisecond
)

func TestMain(m *testing.M) {
	if dir := os.Getenv(ownerVariable); dir != "" {
		if err := ownStack(dir); err != nil {
			log.Fatal(err)
		}
		return
	}
	m.Run()
}

// ownStack plays `sluice dev`: it takes Ctrl-C, and drains until its input ends.
func ownStack(dir string) error {
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	stack, err := embedded.Start(context.Background(), embedded.Config{Dir: dir})
	if err != nil {
		return err
	}
	defer stack.Close()
	if err := json.NewEncoder(os.Stdout).Encode(stack); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

// startOwner runs a stack in a process that leads a group, as a shell's job does.
func startOwner(t *testing.T, dir string) (*exec.Cmd, *embedded.Stack) {
	t.Helper()
	self, err := os.Executable()
	require.NoError(t, err)
	owner := exec.Command(self)
	owner.Env = append(os.Environ(), ownerVariable+"="+dir)
	owner.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	owner.Stderr = os.Stderr
	in, err := owner.StdinPipe()
	require.NoError(t, err)
	out, err := owner.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, owner.Start())
	t.Cleanup(func() {
		in.Close()
		_ = owner.Wait()
	})
	stack := new(embedded.Stack)
	require.NoError(t, json.NewDecoder(out).Decode(stack))
	return owner, stack
}

func kafkaClient(t *testing.T, stack *embedded.Stack, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(stack.KafkaBrokers...))...)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

func TestCtrlCLeavesTheServersUp(t *testing.T) {
	t.Parallel()
	owner, stack := startOwner(t, t.TempDir())

	require.NoError(t, syscall.Kill(-owner.Process.Pid, syscall.SIGINT))

	assert.Equal(t, "1", query(t, stack.DatabaseURL, "SELECT 1 FROM pg_sleep(0.3)"))
	require.NoError(t, servers.RedisClient(t, stack.RedisURL).Ping(t.Context()).Err())
}

func TestWhatWasAcknowledgedSurvivesKill9(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 5*patience)
	defer cancel()
	dir := t.TempDir()
	owner, stack := startOwner(t, dir)

	query(t, stack.DatabaseURL, "CREATE TABLE kept AS SELECT generate_series(1, 100)")
	producer := kafkaClient(t, stack, kgo.DefaultProduceTopic("orders"))
	admin := kadm.NewClient(producer)
	_, err := admin.CreateTopics(ctx, 1, 1, nil, "orders", "empty")
	require.NoError(t, err)
	var sent []string
	for i := range 20 {
		sent = append(sent, strconv.Itoa(i))
		require.NoError(t, producer.ProduceSync(ctx, kgo.StringRecord(sent[i])).FirstErr())
	}
	var offsets kadm.Offsets
	offsets.AddOffset("orders", 0, 7, -1)
	require.NoError(t, admin.CommitAllOffsets(ctx, "readers", offsets))

	require.NoError(t, owner.Process.Kill())
	require.Error(t, owner.Wait())
	stack = start(t, dir)

	assert.Equal(t, "100", query(t, stack.DatabaseURL, "SELECT count(*) FROM kept"))
	consumer := kafkaClient(t, stack, kgo.ConsumeTopics("orders"))
	admin = kadm.NewClient(consumer)
	topics, err := admin.ListTopics(ctx)
	require.NoError(t, err)
	require.ElementsMatch(t, []string{"orders", "empty"}, topics.Names())
	committed, err := admin.FetchOffsets(ctx, "readers")
	require.NoError(t, err)
	assert.EqualValues(t, 7, committed["orders"][0].At)
	var read []string
	for len(read) < len(sent) {
		fetches := consumer.PollFetches(ctx)
		require.NoError(t, fetches.Err())
		fetches.EachRecord(func(r *kgo.Record) { read = append(read, string(r.Value)) })
	}
	assert.Equal(t, sent, read)
}
