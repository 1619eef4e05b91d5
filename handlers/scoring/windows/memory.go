package windows

import "sluice/handlers/order"

// Memory keeps the logs without Redis, for orders that come oldest first, as in
// a backtest. It is not safe for concurrent use.
type Memory struct {
	layout  *Layout
	logs    map[logKey]*memoryLog
	reader  reader
	entries []byte
	bytes   int
	sweepAt int // the number of logs at which idle ones are dropped
}

type memoryLog struct {
	log
	newest int64
	trimAt int
	// counted is its part of Memory.bytes.
	counted int
}

// NewMemory returns empty windows.
func NewMemory(layout *Layout) *Memory {
	return &Memory{layout: layout, logs: map[logKey]*memoryLog{}}
}

// Add counts an order. With nil values it only counts the order, which is much
// cheaper; otherwise it writes the features there.
func (m *Memory) Add(subject *Subject, values []order.Value) {
	clear(values)
	at := subject.time()
	if len(m.logs) > m.sweepAt {
		m.sweep(at)
	}
	for _, shape := range m.layout.shapes {
		key, ok := shape.key(subject.Facts)
		if !ok {
			continue
		}
		l := m.logs[key]
		if l == nil {
			l = &memoryLog{newest: at, trimAt: minTrimmed}
			l.reset(shape)
			m.logs[key] = l
		}
		l.newest = max(l.newest, at)
		l.trimFor(at)
		m.append(l, added, subject)
		if values != nil {
			m.reader.answer(&l.log, l.find(subject.id()), subject, values)
		}
		m.recount(l)
	}
}

// Revise is Store.Revise.
func (m *Memory) Revise(subject *Subject) {
	for _, shape := range m.layout.shapes {
		if !shape.detailed() {
			continue
		}
		if key, ok := shape.key(subject.Facts); ok && m.logs[key] != nil {
			m.append(m.logs[key], revised, subject)
			m.recount(m.logs[key])
		}
	}
}

// Bytes estimates the memory that the logs hold.
func (m *Memory) Bytes() int { return m.bytes }

func (m *Memory) recount(l *memoryLog) {
	const overhead = 320 // the struct, and its place in the map
	size := l.bytes() + overhead
	m.bytes += size - l.counted
	l.counted = size
}

func (m *Memory) append(l *memoryLog, k kind, subject *Subject) {
	m.entries = l.shape.appendEntries(m.entries[:0], k, subject, 0)
	extend(&l.log, m.entries)
}

func (l *memoryLog) trimFor(at int64) {
	if l.len() < l.trimAt {
		return
	}
	if kept := l.after(at - l.shape.retention.Microseconds()); kept != nil {
		l.reset(l.shape)
		extend(&l.log, kept)
	}
	l.trimAt = max(minTrimmed, l.len()+l.len()/4)
}

func (m *Memory) sweep(at int64) {
	for key, l := range m.logs {
		if l.newest <= at-l.shape.retention.Microseconds() {
			m.bytes -= l.counted
			delete(m.logs, key)
		}
	}
	m.sweepAt = 1024 + len(m.logs) + len(m.logs)/2
}
