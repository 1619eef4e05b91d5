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

func TestAnImportedRowLabelsOnlyItsOwnOrder(t *testing.T) {
	s, n := running(t)
	n.score(`"id":"live","customer":"bob","price":40`)
	const header, own = "id,created_at,customer,price,fraud\n", "own,2025-01-01T00:00:00Z,ann,5,"
	n.cli("import", s.file("unlabelled.csv", header+own+"\n"))

	text := header + own + "yes\nlive,2025-01-02T00:00:00Z,other,5,yes\nnew,2025-01-03T00:00:00Z,cy,5,yes\n"
	for i := range 1000 { // so that the second row with the id new is in another request
		text += fmt.Sprintf("%d,2025-01-04T00:00:00Z,c%[1]d,5,\n", i)
	}
	file := s.file("labelled.csv", text+"new,2025-01-05T00:00:00Z,other,5,no\n")
	for range 2 {
		out, err := n.program.Command("import", file).CombinedOutput()
		assert.Error(t, err)
		assert.Contains(t, string(out), "2 refused")
		assert.Equal(t, []string{"new true", "own true"}, query[string](s, `SELECT order_id || ' ' || fraud FROM labels ORDER BY 1`))
	}
}
