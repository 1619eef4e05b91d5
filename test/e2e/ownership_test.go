package e2e

import (
	"go/scanner"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// tablesByPackage lists the tables that each package's SQL names. A package that is not listed may name none.
var tablesByPackage = map[string][]string{
	"app/cli":                   {"orders"}, // an example in the help
	"app/internal/apikey":       {"api_keys", "sessions"},
	"app/internal/installation": {"installation"},
	"app/internal/loss":         {"group_offsets", "losses", "watched_groups"},
	"app/internal/monitor":      {"orders", "outbox"},
	"app/internal/restore":      {"installation"},
	"app/internal/upgrade":      {"data_rewrite", "scoring_state"},
	"app/verify":                {"orders"},
	"handlers/audit":            {"audit.applied", "audit.cipher", "audit.events", "audit.subjects"},
	"handlers/deadletter":       {"dead_letter_events", "dead_letters", "open_letter_counts"},
	"handlers/feedback":         {"labels", "orders", "outcomes", "window_updates"},
	"handlers/ingest":           {"order_claims", "orders"},
	"handlers/ledger":           {"ledger.events", "ledger.orders"},
	"handlers/notify":           {"notify.deliveries", "notify.endpoints", "notify.events"},
	"handlers/payment":          {"payments.charges", "payments.providers", "payments.transfers"},
	"handlers/scoring/lists":    {"list_entries", "list_state"},
	"handlers/scoring/state":    {"orders", "rule_versions", "scoring_state", "window_updates"},
	"handlers/sink": {
		"activity", "batch_sums", "order_claims", "order_counts", "order_payments", "orders",
		"rule_activity", "rule_hits", "unconverted_activity",
	},
	"handlers/wallet":   {"payments.entries", "payments.transfers", "payments.wallets"},
	"middleware":        {"handled"},
	"middleware/health": {"process_health"},
	"middleware/outbox": {"outbox"},
}

var (
	createTable = regexp.MustCompile(`CREATE (?:UNLOGGED )?TABLE (?:IF NOT EXISTS )?([\w.]+)`)
	// tableList matches a keyword and the tables after it, as in "FROM orders o, labels".
	tableList = regexp.MustCompile(`\b(?:FROM|JOIN|INTO|UPDATE|USING|TABLE|COPY|TRUNCATE)\s+((?:[\w."]+(?:\s+\w+)?,\s*)*[\w."]+)`)
	// copyTarget matches the table of pgx's CopyFrom.
	copyTarget = regexp.MustCompile(`pgx\.Identifier\{([^}]*)\}`)
)

func TestEachPackageNamesOnlyItsListedTables(t *testing.T) {
	repo := os.DirFS("../..")
	tables := migratedTables(t, repo)
	named := map[string][]string{}
	require.NoError(t, fs.WalkDir(repo, ".", func(file string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && (file == "test" || file == ".git") {
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(file, ".go") || strings.HasSuffix(file, "_test.go") {
			return err
		}
		source, err := fs.ReadFile(repo, file)
		pkg := path.Dir(file)
		for _, name := range namesInSQL(source) {
			if tables[name] && !slices.Contains(named[pkg], name) {
				named[pkg] = append(named[pkg], name)
			}
		}
		return err
	}))

	for pkg := range tablesByPackage {
		assert.Contains(t, slices.Collect(maps.Keys(named)), pkg, "it is listed, and names no table")
	}
	for pkg, names := range named {
		assert.ElementsMatch(t, tablesByPackage[pkg], names, "the tables of %s: A is listed, B is in its SQL", pkg)
	}
}

func migratedTables(t *testing.T, repo fs.FS) map[string]bool {
	files, err := fs.Glob(repo, "migrations/*.sql")
	require.NoError(t, err)
	tables := map[string]bool{}
	for _, file := range files {
		sql, err := fs.ReadFile(repo, file)
		require.NoError(t, err)
		for _, match := range createTable.FindAllSubmatch(sql, -1) {
			tables[string(match[1])] = true
		}
	}
	return tables
}

// namesInSQL returns what stands in a table's place in the strings of a Go file. It cannot see a name that is joined in at run time.
func namesInSQL(source []byte) (names []string) {
	unquote := strings.NewReplacer(`"`, "", "public.", "")
	for _, match := range copyTarget.FindAllSubmatch(source, -1) {
		names = append(names, unquote.Replace(strings.ReplaceAll(string(match[1]), ", ", ".")))
	}
	var s scanner.Scanner
	s.Init(token.NewFileSet().AddFile("", -1, len(source)), source, nil, 0)
	for {
		_, kind, literal := s.Scan()
		if kind == token.EOF {
			return names
		}
		if kind != token.STRING {
			continue
		}
		for _, match := range tableList.FindAllStringSubmatch(literal, -1) {
			for item := range strings.SplitSeq(match[1], ",") {
				names = append(names, unquote.Replace(strings.Fields(item)[0]))
			}
		}
	}
}
