//go:build unix

package main

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/test/campaign/audit"
)

// conflictCustomers have the orders that clash, because the auditor excuses counts beside those.
const conflictCustomers = 10

// poisonSet is what another program writes to the orders topic: a good order, a
// different one under its id, and a record that is no order at all.
type poisonSet struct {
	good                *item
	twin, invalidRecord *audit.Poison
	trashKey            string
}

func (s *shop) poison(turn int) poisonSet {
	d := poisonSet{good: s.order(customer(customerCount+turn%conflictCustomers), ""), trashKey: customer(s.random.IntN(customerCount))}
	d.good.ID = d.good.Product
	twin := d.good.body
	twin.Price += 1000
	d.twin = &audit.Poison{Letter: audit.Letter{Payload: twin.encode()}, Customer: twin.Customer}
	d.invalidRecord = &audit.Poison{Letter: audit.Letter{Payload: s.invalidRecord(turn)}}
	s.log.Poison = append(s.log.Poison, d.twin, d.invalidRecord)
	return d
}

func (s *shop) invalidRecord(turn int) []byte {
	noise := []byte{0, 0xff}
	for range 200 {
		noise = append(noise, byte(s.random.Uint32()))
	}
	payloads := [][]byte{
		noise,
		nil, // a tombstone
		[]byte(`{"customer":"cut off","price":`),
		[]byte(`{"customer":"refund","price":-1}`),
		[]byte(`{"customer":"nul\u0000","price":1}`),
		bytes.Repeat(noise, 4500), // near the topic's limit
	}
	return payloads[turn%len(payloads)]
}

func (b body) encode() []byte {
	data, _ := json.Marshal(b) // the shop makes only plain text and numbers
	return data
}

func (c *client) produce(ctx context.Context, d poisonSet) error {
	key := []byte(d.good.Customer) // one key keeps the twin behind the good order
	good, twin := kgo.KeySliceRecord(key, d.good.encode()), kgo.KeySliceRecord(key, d.twin.Payload)
	invalidRecord := kgo.KeySliceRecord([]byte(d.trashKey), d.invalidRecord.Payload)

	ctx, cancel := context.WithTimeout(ctx, runTimeout)
	defer cancel()
	d.good.entry.SentAt = time.Now()
	if err := c.kafka.ProduceSync(ctx, good, twin, invalidRecord).FirstErr(); err != nil {
		return fmt.Errorf("write poison: %w", err)
	}
	d.good.entry.Replies = []audit.Reply{{ID: d.good.ID}}
	d.twin.Partition, d.twin.Offset = twin.Partition, twin.Offset
	d.invalidRecord.Partition, d.invalidRecord.Offset = invalidRecord.Partition, invalidRecord.Offset
	return nil
}
