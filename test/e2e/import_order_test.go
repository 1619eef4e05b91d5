package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestImportedRowsCountAllOlderRowsOfOtherCustomers(t *testing.T) {
	s, n := running(t)
	const rows = 3500 // several requests, and customers of every partition
	text := "id,created_at,customer,price,device\n"
	for i := range rows {
		at := time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(i) * 10 * time.Second)
		text += fmt.Sprintf("%d,%s,c%[1]d,10,shared\n", i+1, at.Format(time.RFC3339))
	}
	n.cli("rules", "apply", s.file("rules.yaml", "features:\n  seen: {by: device, window: 24h, agg: count}\nrules: []\n"))
	n.cli("import", s.file("orders.csv", text))
	assert.Equal(t, rows, s.count(`orders WHERE features->>'seen' = id`))
}

func TestOrdersWithoutATimeAreDatedInTurnWithinABatch(t *testing.T) {
	s, n := running(t)
	n.post("/orders/batch", lines(50, `{"id":"o%03d","customer":"alice","price":1}`))
	n.settle(50, 0)
	assert.Equal(t, 49, s.count(`(SELECT created_at > lag(created_at) OVER (ORDER BY id) AS later FROM orders) o WHERE later`))
}
