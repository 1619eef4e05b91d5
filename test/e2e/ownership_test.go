package e2e

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEachServicesSQLNamesOnlyItsOwnTables(t *testing.T) {
	schemaOf := map[string]string{"payment": "payments", "wallet": "payments", "notify": "notify", "ledger": "ledger", "audit": "audit"}
	table := regexp.MustCompile(`\b(?:FROM|JOIN|INTO|UPDATE|TABLE) (?:(payments|notify|ledger|audit)\.|` +
		`(?:orders|order_\w+|labels|outcomes|dead_letters)\b)`)
	handlers, seen := os.DirFS("../../handlers"), 0
	require.NoError(t, fs.WalkDir(handlers, ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") {
			return err
		}
		source, err := fs.ReadFile(handlers, path)
		service, _, _ := strings.Cut(path, "/")
		for _, match := range table.FindAllStringSubmatch(string(source), -1) {
			seen++
			assert.Equal(t, schemaOf[service], match[1], "%s has %q", path, match[0])
		}
		return err
	}))
	assert.Positive(t, seen)
}
