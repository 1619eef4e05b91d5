package windows

import (
	"math"
	"math/big"
	"math/bits"

	"github.com/quagmt/udecimal"

	"sluice/handlers/order"
)

// Decimals is the precision of numbers in a window. They are held as whole
// millionths, so sums are exact.
const Decimals = 6

// absent marks a column that the order has no value for.
const absent = math.MinInt64

// millionths packs a number. One too large to pack counts as the largest.
func millionths(v order.Value) int64 {
	if v.Kind != order.Number {
		return absent
	}
	n, err := v.Number.RoundBank(Decimals).Mul64(1e6).Int64()
	if err != nil || n == absent {
		return int64(v.Number.Sign()) * math.MaxInt64
	}
	return n
}

func fromMillionths(n int64) order.Value { return number(udecimal.MustFromInt64(n, Decimals)) }

func number(d udecimal.Decimal) order.Value { return order.NumberValue(order.Decimal{Decimal: d}) }

// summary is all that any aggregate needs of a set of numbers. Summaries of
// disjoint sets merge, which lets an index answer for a window in one descent.
type summary struct {
	count    int64
	sumHi    int64
	sumLo    uint64
	min, max int64
}

func (s *summary) add(n int64) {
	s.count++
	if s.count == 1 {
		s.min, s.max = n, n
	}
	s.min, s.max = min(s.min, n), max(s.max, n)
	var carry uint64
	s.sumLo, carry = bits.Add64(s.sumLo, uint64(n), 0)
	s.sumHi += n>>63 + int64(carry)
}

func (s *summary) merge(o summary) {
	if o.count == 0 {
		return
	}
	if s.count == 0 {
		*s = o
		return
	}
	s.min, s.max = min(s.min, o.min), max(s.max, o.max)
	var carry uint64
	s.sumLo, carry = bits.Add64(s.sumLo, o.sumLo, 0)
	s.sumHi += o.sumHi + int64(carry)
	s.count += o.count
}

func (s summary) sum() udecimal.Decimal {
	hi := uint64(s.sumHi)
	lo := s.sumLo
	negative := s.sumHi < 0
	if negative {
		var borrow uint64
		lo, borrow = bits.Sub64(0, lo, 0)
		hi, _ = bits.Sub64(0, hi, borrow)
	}
	sum, _ := udecimal.NewFromHiLo(negative, hi, lo, Decimals) // fails only on a precision over 19
	return sum
}

func (s summary) bigSum() *big.Int {
	sum := big.NewInt(s.sumHi)
	return sum.Add(sum.Lsh(sum, 64), new(big.Int).SetUint64(s.sumLo))
}

// probe is one set of numbers that an aggregate asks a window about.
type probe struct {
	column  int // or noColumn, for the orders' times
	part    part
	classes class  // of the orders to take
	filter  uint32 // the bit that they must have, if any
	// distinct, if set, takes each value once, in windows of this length.
	distinct int64
}

// part says what a probe takes of each value. A square is too wide for a
// summary, so it is summed in halves.
type part uint8

const (
	whole part = iota
	squareHigh
	squareLow
)

const squareLowBits = 63

func (p *probe) takes(s state) bool { return s.class&p.classes != 0 && s.mask&p.filter == p.filter }

func (p *probe) read(e entry) int64 {
	value := e.value(p.column)
	if p.part == whole || value == absent {
		return value
	}
	size := uint64(max(value, -value))
	hi, lo := bits.Mul64(size, size)
	if p.part == squareHigh {
		return int64(hi<<1 | lo>>squareLowBits)
	}
	return int64(lo &^ (1 << squareLowBits))
}
