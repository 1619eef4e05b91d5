package sink

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/handlers/order"
	"sluice/test/servers"
)

func TestASearchFindsAllOfAnEntityHoweverCommonItIs(t *testing.T) {
	s, ctx := New(servers.MigratedDB(t)), t.Context()
	const total = 6000
	devices := map[string]func(i int) bool{
		"busy":   func(i int) bool { return i%2 == 1 },
		"steady": func(i int) bool { return i%50 == 0 },
		"burst":  func(i int) bool { return i > total-40 && i%10 == 2 || i == 2 },
		"rare":   func(i int) bool { return i%1500 == 4 },
	}
	want := map[string][]string{}
	var rows []*Row
	for i := range total {
		row := newRow(fmt.Sprintf("%05d", i), 0)
		row.CreatedAt = time.Unix(int64(i/3)*3600, 0) // three periods, with ties
		for device, has := range devices {
			if has(i) {
				row.Device, want[device] = device, append(want[device], row.ID)
			}
		}
		rows = append(rows, row)
	}
	require.NoError(t, s.Insert(ctx, rows, firstEpoch))
	for device, ids := range want {
		slices.Reverse(ids)
		var got []string
		for f := (Filter{Like: order.Order{Device: device}}); len(got) < 200; {
			page, err := s.List(ctx, f, 10)
			require.NoError(t, err)
			for _, o := range page {
				got, f.After = append(got, o.ID), &Place{o.CreatedAt, o.ID}
			}
			if len(page) < 10 {
				break
			}
		}
		assert.Equal(t, ids[:min(len(ids), 200)], got, device)
	}
}
