package backtest

import (
	"bufio"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"math"
	"os"

	"sluice/handlers/order"
)

// spool is a temporary file that is written once, and then read any number of times.
type spool struct {
	*bufio.Writer
	file *os.File
}

func newSpool() (*spool, error) {
	file, err := os.CreateTemp("", "sluice-backtest-")
	if err != nil {
		return nil, fmt.Errorf("a backtest of this size needs a temporary file: %w", err)
	}
	// It holds orders, so it must not outlive a crash. Windows refuses this, and close tries again.
	_ = os.Remove(file.Name())
	return &spool{bufio.NewWriter(file), file}, nil
}

// reader starts at the beginning of what was flushed.
func (s *spool) reader() *bufio.Reader {
	return bufio.NewReader(io.NewSectionReader(s.file, 0, math.MaxInt64))
}

func (s *spool) close() {
	_ = s.file.Close() // nothing in it is wanted any more
	_ = os.Remove(s.file.Name())
}

// eachPast reads a spool of orders.
func (s *spool) eachPast(visit func(*Past) error) error {
	for orders := gob.NewDecoder(s.reader()); ; {
		var past Past
		err := orders.Decode(&past)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := visit(&past); err != nil {
			return err
		}
	}
}

// writeValues writes a line of JSON for each slot, or an empty one for an absent value.
func (s *spool) writeValues(values []order.Value, slots []int) error {
	lines := s.AvailableBuffer()
	for _, slot := range slots {
		if values[slot].Kind != order.Absent {
			lines = values[slot].AppendJSON(lines)
		}
		lines = append(lines, '\n')
	}
	_, err := s.Write(lines)
	return err
}

// readValues reads what one writeValues wrote. It leaves the slots of absent values as they are.
func readValues(from *bufio.Reader, values []order.Value, slots []int) error {
	for _, slot := range slots {
		line, err := from.ReadString('\n')
		if err == nil && len(line) > 1 {
			values[slot], err = order.Raw(line[:len(line)-1]).Value()
		}
		if err != nil {
			return err
		}
	}
	return nil
}
