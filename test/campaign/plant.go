//go:build unix

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"

	"sluice/test/rig"
)

// plantedBug is a bug that exists only in the campaign's own build, to check that the audit finds it.
type plantedBug struct{ file, original, broken string }

var plantedBugs = map[string]plantedBug{
	"early-commit": {
		file:     "app/internal/kafka/partition.go",
		original: "p.progress.deliver(&r.Source)",
		broken:   "p.progress.deliver(&r.Source); p.moveTo(r.Offset + 1)",
	},
	"fresh-key": {
		file:     "handlers/payment/http.go",
		original: `order.DeriveID("charge", c.OrderID)`,
		broken:   "order.NewID()",
	},
	"forget-labels": {
		file:     "app/verify/redo.go",
		original: "feedback.RestoreLabels(ctx, tx, labels)",
		broken:   "feedback.RestoreLabels(ctx, tx, labels[:0])",
	},
	"forget-blocks": {
		file:     "app/verify/redo.go",
		original: `"lists.add":`,
		broken:   `"lists.forgotten":`,
	},
	"double-count": {
		file:     "handlers/scoring/windows/log.go",
		original: "if *slot == 0 || l.rows[*slot-1].revision == gone {",
		broken:   "if *slot == 0 || l.rows[*slot-1].revision == gone || e.kind() == added {",
	},
}

func build(dir, plantName string) (rig.Program, error) {
	if plantName == "" {
		return rig.Build(dir)
	}
	p, known := plantedBugs[plantName]
	if !known {
		return rig.Program{}, fmt.Errorf("there is no plant named %q; --help lists them", plantName)
	}
	overlay, err := p.overlay(dir)
	if err != nil {
		return rig.Program{}, fmt.Errorf("plant %s: %w", plantName, err)
	}
	return rig.Build(dir, "-overlay", overlay)
}

// overlay writes the broken copy into dir, and returns the file for go build -overlay.
func (p plantedBug) overlay(dir string) (string, error) {
	root, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "sluice").Output()
	if err != nil {
		return "", fmt.Errorf("find the repository: %w", err)
	}
	original := filepath.Join(strings.TrimSpace(string(root)), p.file)
	source, err := os.ReadFile(original)
	if err != nil {
		return "", err
	}
	if n := strings.Count(string(source), p.original); n != 1 {
		return "", fmt.Errorf("%s has %q %d times, not once; update test/campaign/plant.go", p.file, p.original, n)
	}
	copied, overlay := filepath.Join(dir, "planted.go"), filepath.Join(dir, "overlay.json")
	if err := os.WriteFile(copied, []byte(strings.Replace(string(source), p.original, p.broken, 1)), 0o600); err != nil {
		return "", err
	}
	data, err := json.Marshal(struct{ Replace map[string]string }{map[string]string{original: copied}})
	if err != nil {
		return "", err
	}
	return overlay, os.WriteFile(overlay, data, 0o600)
}
