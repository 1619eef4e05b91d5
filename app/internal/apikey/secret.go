package apikey

import (
	"crypto/rand"
	"crypto/sha256"
	"strings"
)

// A key is its prefix, its public id, an underscore and its secret. The prefix lets scanners find one that has leaked.
const (
	keyPrefix    = "sluice_"
	idLength     = 8
	secretLength = 26 // 130 bits
)

// digest is all that is stored of a key or a session. Both are too random to
// be guessed, so a slow hash or a salt would add nothing.
type digest [sha256.Size]byte

func digestOf(secret string) digest { return sha256.Sum256([]byte(secret)) }

func (d digest) bytes() []byte { return d[:] }

func randomText(length int) string { return strings.ToLower(rand.Text()[:length]) }

// IDOf returns the id within a key, and whether the text has the form of a key.
func IDOf(key string) (id string, ok bool) {
	rest, prefixed := strings.CutPrefix(key, keyPrefix)
	id, secret, _ := strings.Cut(rest, "_")
	return id, prefixed && len(id) == idLength && len(secret) == secretLength
}
