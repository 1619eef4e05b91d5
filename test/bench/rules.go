package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// manyRules is a large shop's file: 30 features over six entities, and 100
// rules that each read one or two of them. Few fire on an ordinary order.
func manyRules() string {
	type feature struct {
		name string
		high int // a value that few ordinary orders pass
	}
	var features []feature
	var file strings.Builder
	add := func(name string, high int, definition string) {
		features = append(features, feature{name, high})
		fmt.Fprintf(&file, "  %s: {%s}\n", name, definition)
	}
	file.WriteString("currency: USD\nfeatures:\n")
	entities := []struct {
		by, of string
		scale  int // multiplies the high values, for an entity that many customers share
	}{
		{"customer", "device", 1}, {"card", "customer", 1}, {"email", "card", 1},
		{"device", "card", 1}, {"ip", "card", 3}, {"merchant", "ip", 50_000},
	}
	for _, e := range entities {
		add(e.by+"_orders_1h", 3*e.scale, "by: "+e.by+", window: 1h, agg: count")
		add(e.by+"_orders_7d", 10*e.scale, "by: "+e.by+", window: 7d, agg: count")
		add(e.by+"_spent_24h", 600*e.scale, "by: "+e.by+", window: 24h, agg: sum, of: amount")
		add(e.by+"_"+e.of+"s_24h", 3*e.scale, "by: "+e.by+", window: 24h, agg: distinct, of: "+e.of)
	}
	add("usual_amount", 300, "by: customer, window: 30d, agg: mean, of: amount, previous: true")
	add("largest_amount", 600, "by: customer, window: 30d, agg: max, of: amount, previous: true")
	add("amount_spread", 200, "by: customer, window: 30d, agg: stddev, of: amount")
	add("ip_declines_24h", 2, `by: ip, window: 24h, agg: count, where: verdict == "declined"`)
	add("amount_ratio", 3, "expr: amount / usual_amount")
	add("above_largest", 2, "expr: amount / largest_amount")

	file.WriteString("rules:\n")
	contexts := []string{
		"amount > 20", `country not in ["US", "CA"]`, "not private(ip)",
		"amount_ratio > 2", "missing(usual_amount)", "amount <= 5", "card_orders_1h > 1",
	}
	for i := range 100 {
		f, level := features[i%len(features)], 1+i/len(features)
		fmt.Fprintf(&file, "  - name: rule-%d\n    when: %s > %d and %s\n    points: %d\n    reason: %[2]s is unusually high\n",
			i, f.name, f.high*level, contexts[i%len(contexts)], 10*level)
	}
	return file.String() + "thresholds: {review: 50, decline: 100}\n"
}

func (b *bench) writeRules(source string) (path string, err error) {
	path = filepath.Join(b.dir, b.newName()+".yaml")
	return path, os.WriteFile(path, []byte(source), 0o600)
}
