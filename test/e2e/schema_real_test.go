//go:build real

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

const schemathesisVersion = "4.32.5"

func TestNoGeneratedRequestGetsA5xxOrAReplyOutsideTheSchema(t *testing.T) {
	t.Parallel()
	version, _ := exec.CommandContext(t.Context(), "schemathesis", "--version").Output()
	require.Contains(t, string(version), schemathesisVersion, "run: pipx install schemathesis==%s", schemathesisVersion)
	config, err := filepath.Abs("testdata/schemathesis.toml")
	require.NoError(t, err)

	s := &system{T: t, dir: t.TempDir(), program: sluice}
	n := s.launch("dev", "--kafka-port=0", "--data="+filepath.Join(s.dir, "data"), "--rules="+s.file("rules.yaml", countingRules)).ready()
	shop := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer shop.Close()
	expect[struct{}](n, 201, n.post("/webhooks", fmt.Sprintf(`{"url":%q}`, shop.URL)))
	for id, price := range []int{10, 2000, 9000} {
		n.score(`"id":"%d","customer":"1","price":%d,"ip":"203.0.113.7","attributes":{"a":"b","n":1.5,"t":true}`, id+1, price)
		n.fund(fmt.Sprint(id+1), "USD", "100")
	}
	broker := regexp.MustCompile(`kcat -b (\S+)`).FindStringSubmatch(n.Log())
	producer, err := kgo.NewClient(kgo.SeedBrokers(broker[1]), kgo.DefaultProduceTopic("orders"))
	require.NoError(t, err)
	defer producer.Close()
	require.NoError(t, producer.ProduceSync(t.Context(), record("k", "\xff\x00"), &kgo.Record{}).FirstErr())
	n.settle(3, 2)

	cmd := exec.CommandContext(t.Context(), "schemathesis", "--config-file", config, "run", n.URL+"/openapi.json",
		"--checks=not_a_server_error,status_code_conformance,content_type_conformance,response_headers_conformance,response_schema_conformance",
		"--exclude-operation-id=add-webhook", // it would have Sluice call whatever address was generated
		"--phases=examples,coverage,fuzzing", "--max-examples=10", "--seed=1", "--no-shrink", "--no-color")
	cmd.Dir = s.dir
	report, err := cmd.CombinedOutput()
	assert.NoError(t, err)
	t.Logf("%s", report)
	assert.NotContains(t, n.Log(), "panic")
}
