package sink

import (
	"context"
	"sync"
	"time"
)

// New entries of the entity index wait, unsorted, in its pending list. Every search reads them all, but a merge costs
// about as much as the pages that it touches. So the larger the batches and the index are, the more rows may wait.
const (
	// A quiet system merges after this many batches, so that it is never held up by a long merge.
	batchesPerMerge = 400
	backlogBatch    = 32
	// Under a backlog, so many rows wait for each page of the index, within these bounds.
	rowsPerIndexPage               = 3
	minBacklogRows, maxBacklogRows = 10_000, 100_000
)

// merger decides when the pending list is merged.
type merger struct {
	mu         sync.Mutex
	unmerged   int
	usualBatch float64
	indexPages int
	running    bool
}

// add notes a batch of inserted rows, and reports whether the caller should now merge and then call finish.
func (m *merger) add(rows int) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.unmerged += rows
	m.usualBatch += (float64(rows) - m.usualBatch) / 16
	limit := min(max(rowsPerIndexPage*m.indexPages, minBacklogRows), maxBacklogRows)
	if m.usualBatch < backlogBatch {
		limit = min(limit, int(batchesPerMerge*max(m.usualBatch, 1)))
	}
	if m.running || m.unmerged < limit {
		return false
	}
	m.running, m.unmerged = true, 0
	return true
}

func (m *merger) finish(indexPages int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.running, m.indexPages = false, indexPages
}

// noteInserted merges the pending list on another connection when that is due. Left to
// PostgreSQL, that happens inside some insert and stops the pipeline meanwhile.
func (s *Store) noteInserted(rows int) {
	if !s.merger.add(rows) {
		return
	}
	go func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		s.merger.finish(s.merge(ctx))
	}()
}

// merge returns the size of the index. An error is ignored, as a merge is only a speed-up.
func (s *Store) merge(ctx context.Context) (pages int) {
	_ = s.db.GetContext(ctx, &pages, `
		SELECT pg_relation_size('orders_by_entity') / current_setting('block_size')::int FROM gin_clean_pending_list('orders_by_entity')`)
	return pages
}
