package order

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/google/uuid"
	"github.com/zeebo/xxh3"
)

// NewID returns a fresh id. They rise with time, which keeps inserts at one
// end of the primary key.
func NewID() string { return uuid.Must(uuid.NewV7()).String() }

// DeriveID returns an id that depends only on its parts, so that every retry,
// in any process, arrives at the same one.
func DeriveID(parts ...string) string {
	b := make([]byte, 0, 128)
	for _, part := range parts {
		b = append(append(b, part...), 0)
	}
	sum := sha256.Sum256(b)
	return formatID([16]byte(sum[:16]))
}

// EventID names one step in an order's life.
func EventID(orderID string, sequence int64) string {
	return formatID(xxh3.HashString128Seed(orderID, uint64(sequence)).Bytes())
}

func formatID(id uuid.UUID) string {
	id[6], id[8] = id[6]&0x0f|0x80, id[8]&0x3f|0x80 // version 8, RFC 9562 variant
	return id.String()
}

// CheckID says why no order can have this id.
func CheckID(id string) error {
	switch {
	case strings.TrimSpace(id) == "":
		return errors.New("must not be blank")
	case !utf8.ValidString(id):
		return errNotUTF8
	case strings.Contains(id, "\x00"):
		return errNUL
	case utf8.RuneCountInString(id) > MaxIDLength:
		return fmt.Errorf("must have at most %d characters", MaxIDLength)
	case id == "." || id == ".." || id == "/":
		return errors.New(`must not be ".", ".." or "/", which cannot be part of a URL`)
	}
	return nil
}
