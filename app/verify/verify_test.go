package verify

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/handlers/scoring/state"
)

func TestUnfinishedWorkIsADifferenceOnlyOnceItsOffsetIsCommitted(t *testing.T) {
	f := newFixture(t)
	f.place("untouched")
	_, row := f.place("stored")
	f.store(row)
	failed, _ := f.place("failed")
	f.deadLetter(failed)

	report := f.run(Options{})
	assert.Empty(t, differences(report))
	assert.True(t, report.OK)
	assert.EqualValues(t, 3, report.Checked.InFlight)

	f.kafka.commit("orders")
	assert.ElementsMatch(t, []string{"lost_record orders/0@0", "unannounced_row stored"}, differences(f.run(Options{})))

	f.kafka.commit("dead-letters")
	assert.Contains(t, differences(f.run(Options{})), "missing_dead_letter dead-letters/0@0")

	assert.False(t, f.run(Options{Repair: true}).OK)
	assert.Equal(t, []string{"lost_record orders/0@0"}, differences(f.run(Options{})), "a repair scores no order")
}

func TestARestoreHoldsScoringUntilARepairBringsTheRowsBack(t *testing.T) {
	f := newFixture(t)
	_, kept := f.place("kept")
	f.store(kept)
	f.announce(kept)
	require.NoError(t, f.CheckRestore(t.Context()))

	_, lost := f.place("lost")
	lost.Score = 17
	f.announce(lost)
	f.announce(lost)
	f.kafka.commit("orders")
	require.ErrorIs(t, f.CheckRestore(t.Context()), state.ErrHeld)
	assert.Equal(t, []string{"missing_row lost", "scoring_held scoring"}, differences(f.run(Options{})))

	assert.True(t, f.run(Options{Repair: true}).OK)
	require.NoError(t, f.CheckRestore(t.Context()))
	row, err := f.Orders.Find(t.Context(), "lost")
	require.NoError(t, err)
	assert.EqualValues(t, 17, row.Score)
	report := f.run(Options{})
	assert.Empty(t, differences(report))
	assert.Positive(t, report.Checked.WindowEntries)
}

func TestARepairMendsCountersAndWindowsButNoVerdict(t *testing.T) {
	f := newFixture(t)
	require.NoError(t, f.Epochs.Renew(t.Context()))
	_, a := f.place("a")
	_, b := f.place("b")
	f.store(a) // neither is counted in the windows
	f.store(b)
	a.Score++
	f.announce(a)
	f.announce(b)
	f.kafka.commit("orders")
	require.NoError(t, f.Orders.AddUp(t.Context()))
	f.DB.MustExec(`DELETE FROM order_counts`)

	report := f.run(Options{Repair: true, Limit: 1})
	assert.Equal(t, map[Kind]KindCount{
		WrongVerdict: {Found: 1},
		WrongCounter: {Found: 1, Repaired: 1},
		WindowLacks:  {Found: 2, Repaired: 2},
	}, report.Counts)
	assert.Len(t, report.Differences, 3, "the limit is for each kind")
	assert.False(t, report.OK)
	assert.Equal(t, []string{"wrong_verdict a"}, differences(f.run(Options{})))
}

func TestOnlyOneRunAtATime(t *testing.T) {
	f := newFixture(t)
	other, err := openScratch(t.Context(), f.DB)
	require.NoError(t, err)
	_, err = f.Run(t.Context(), Options{})
	require.ErrorIs(t, err, ErrBusy)
	other.close()
	assert.True(t, f.run(Options{}).OK)
}
