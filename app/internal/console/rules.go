package console

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"sluice/app/api"
	"sluice/handlers/scoring/rules"
	"sluice/handlers/scoring/state"
)

type rulesPage struct {
	*pageRequest
	Shown    state.Version
	Outline  rules.Outline
	Versions []state.Version
	// Diff leads from version Against to the one shown.
	Against int64
	Diff    []diffLine
}

func loadRules(v *pageRequest) any {
	p := rulesPage{pageRequest: v, Versions: get[api.Page[state.Version]](v, "/rules", nil).Items}
	p.Shown, p.Outline = readRules(v, cmp.Or(v.r.PathValue("version"), "live"))
	against := v.Query("against")
	if against == "" && !p.Shown.Live {
		against = "live"
	}
	if against != "" {
		other, _ := readRules(v, against)
		p.Against, p.Diff = other.Version, diff(v, other.Source, p.Shown.Source)
	}
	return p
}

func rollBack(v *pageRequest) (redirect, error) {
	to, err := strconv.ParseInt(v.r.PathValue("version"), 10, 64)
	if err != nil || to < 1 {
		return redirect{}, invalid("a version is a number from 1")
	}
	err = v.post("/rules/rollback", api.RollbackRequest{To: to}, nil)
	return redirect{"/console/rules", fmt.Sprintf("Version %d is live again.", to)}, err
}

// diffLine is a line that was added, removed or kept, or a gap between such lines.
type diffLine struct{ Kind, Text string }

func diff(v *pageRequest, before, after string) (lines []diffLine) {
	const context = 3
	before, after = plainLines(before), plainLines(after)
	unified, err := udiff.ToUnifiedDiff("", "", before, udiff.Lines(before, after), context)
	v.fail(err)
	kinds := map[udiff.OpKind]string{udiff.Insert: "added", udiff.Delete: "removed", udiff.Equal: "kept"}
	for _, hunk := range unified.Hunks {
		lines = append(lines, diffLine{"gap", fmt.Sprint("Line ", hunk.ToLine)})
		for _, line := range hunk.Lines {
			lines = append(lines, diffLine{kinds[line.Kind], strings.TrimSuffix(line.Content, "\n")})
		}
	}
	return lines
}
