package importer

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"slices"
	"sort"
	"time"

	"github.com/zeebo/xxh3"

	"sluice/app/internal/backtest"
	"sluice/app/internal/format"
	"sluice/handlers/order"
	"sluice/handlers/scoring/rules"
)

// Plan returns a backtest of the rows, which needs no server. Against may be nil.
// Rows that Sluice would refuse go into the Report as it runs.
func (rs *Rows) Plan(set, against *rules.Set) (backtest.Plan, error) {
	dated := rs.before(backtest.Never)
	if dated == 0 && rs.Len() > 0 {
		return backtest.Plan{}, errors.New("the rows have no times; name their column with --map created_at=COLUMN")
	}
	if backtest.ReadsLabels(set) || against != nil && backtest.ReadsLabels(against) {
		if err := rs.checkLabelTimes(); err != nil {
			return backtest.Plan{}, err
		}
	}
	for row := range rs.rows(rs.index[dated:]) {
		rs.Report.Refuse(row.File, row.Line, "created_at is missing")
	}
	rs.index = rs.index[:dated]
	rs.sortTies()
	// A random card key will do, since the fingerprints are compared only with one another.
	validator := order.Validator{Currency: set.Currency, Cards: order.CardKey(rand.Text()), KeepTokens: true}
	plan := backtest.Plan{Rules: set, Against: against, AllHistory: !rs.live}
	reported := 0 // a large backtest reads the rows more than once, and each must be reported only once
	plan.Source = func(_ context.Context, from, to time.Time, visit func(backtest.Past) error) error {
		defer rs.Report.sort()
		return rs.replay(rs.index[rs.before(from):rs.before(to)], validator, &reported, visit)
	}
	if dated > 0 {
		plan.AsOf = time.UnixMicro(rs.index[max(0, rs.before(time.Now())-1)].micros)
	}
	return plan, nil
}

func (rs *Rows) checkLabelTimes() error {
	untimed := rs.labels - rs.timedLabels
	switch {
	case rs.labels == 0:
		rs.Report.Files[0].note("the rules read labels, and there are none; --map fraud=COLUMN names a column")
	case rs.timedLabels == 0:
		return errors.New("the rules read labels, which count only from when they became known; " +
			"say when with --label-delay (such as 7d) or --map known_at=COLUMN")
	case untimed > 0:
		rs.Report.Files[0].note("features do not see the %s without known_at; --label-delay gives them one", format.Count(untimed, "label"))
	}
	return nil
}

// before counts the rows that are older than t.
func (rs *Rows) before(t time.Time) int {
	return sort.Search(len(rs.index), func(i int) bool { return rs.index[i].micros >= t.UnixMicro() })
}

// sortTies sorts rows that have the same time by id, so that shuffling a file changes no score.
// Shorter ids come first, which sorts numbers correctly.
func (rs *Rows) sortTies() {
	id := func(e entry) string {
		f := &rs.files[e.file]
		if b := f.binding(fieldID); b != nil {
			v, _ := b.Parse(f.Row(e.ref)) // it was parsed without error when the file was loaded
			return v.Text
		}
		return ""
	}
	for start, end := 0, 0; start < len(rs.index); start = end {
		for end < len(rs.index) && rs.index[end].micros == rs.index[start].micros {
			end++
		}
		slices.SortStableFunc(rs.index[start:end], func(a, b entry) int {
			x, y := id(a), id(b)
			return cmp.Or(len(x)-len(y), cmp.Compare(x, y))
		})
	}
}

// replay passes the rows to visit. It adds refused rows to the Report, except among the first *reported.
func (rs *Rows) replay(index []entry, validator order.Validator, reported *int, visit func(backtest.Past) error) error {
	now, report, read := time.Now(), &Report{}, 0
	contents := make(map[uint64]uint64, len(index)) // by id; hashes take a fraction of the memory
	for row := range rs.rows(index) {
		read++
		if read > *reported {
			report, *reported = &rs.Report, read
		}
		o, err := validator.Parse(row.JSON, now)
		if err != nil {
			report.Refuse(row.File, row.Line, fieldErrors(err)...)
			continue
		}
		past := backtest.Past{Hashed: o.Hashed()}
		id, content := xxh3.HashString(o.ID), binary.LittleEndian.Uint64(past.Hash[:])^uint64(o.CreatedAt.UnixMicro())
		if first, seen := contents[id]; seen {
			if first == content {
				report.AlreadyThere++
			} else {
				report.Refuse(row.File, row.Line, "id belongs to a different order, in an earlier row")
			}
			continue
		}
		contents[id] = content
		if row.Label != Unlabelled {
			past.Labels = []order.Label{{Fraud: row.Label == Fraud, KnownAt: cmp.Or(row.KnownAt, backtest.Never)}}
		}
		if err := visit(past); err != nil {
			return err
		}
	}
	return nil
}

// fieldErrors returns one text for each invalid field of an order.
func fieldErrors(err error) []string {
	invalid, ok := errors.AsType[order.Invalid](err)
	if !ok {
		return []string{err.Error()}
	}
	texts := make([]string, len(invalid))
	for i := range texts {
		texts[i] = invalid[i : i+1].Error()
	}
	return texts
}
