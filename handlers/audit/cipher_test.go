package audit

import (
	"bytes"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestOnlyAKeyFromBeforeATextDecryptsIt(t *testing.T) {
	today := dayOf(time.Now())
	backup := Cipher{Day: today - 30, Key: bytes.Repeat([]byte{1}, 32)}
	encrypted := backup.advance(today - 7).Encrypt("ch_3Nx")
	assert.NotContains(t, string(encrypted), "ch_3Nx")

	text, ok := backup.Decrypt(encrypted)
	assert.True(t, ok)
	assert.Equal(t, "ch_3Nx", text)
	for name, c := range map[string]Cipher{
		"a database that has forgotten the key": backup.advance(today + 2),
		"another database":                      {Day: backup.Day, Key: make([]byte, 32)},
	} {
		_, ok := c.Decrypt(encrypted)
		assert.False(t, ok, name)
	}
	for _, broken := range []Encrypted{{1}, encrypted[:10], {255, 255, 255, 255, 0}} {
		_, ok := backup.Decrypt(broken)
		assert.False(t, ok)
	}
}
