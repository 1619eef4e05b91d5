package audit

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/binary"
	"time"

	"github.com/jmoiron/sqlx"

	"sluice/middleware/postgres"
)

// keyLife is how long the database can still decrypt what it has encrypted.
const keyLife = 7 * 24 * time.Hour

// Encrypted is personal text on the audit topic: the number of a day, then the text under that day's key.
type Encrypted []byte

// Cipher encrypts the personal text that a repair needs on the audit topic, from which nothing can be erased.
// Each day's key is the hash of the previous day's, so a backup can derive all later keys. The database
// discards old keys. Once the older backups are gone too, the text can no longer be read.
type Cipher struct {
	Day uint32
	Key []byte
}

func dayOf(t time.Time) uint32 { return uint32(t.Unix() / (24 * 60 * 60)) }

// LoadCipher returns the database's cipher.
func LoadCipher(ctx context.Context, db sqlx.QueryerContext) (c Cipher, err error) {
	err = sqlx.GetContext(ctx, db, &c, `SELECT day, key FROM audit.cipher`)
	return c, postgres.Classify(err)
}

// advance returns the cipher of a later day.
func (c Cipher) advance(day uint32) Cipher {
	for ; c.Day < day; c.Day++ {
		next := sha256.Sum256(c.Key)
		c.Key = next[:]
	}
	return c
}

func (c Cipher) aead() cipher.AEAD {
	block, _ := aes.NewCipher(c.Key)               // the table holds only keys of 32 bytes
	aead, _ := cipher.NewGCMWithRandomNonce(block) // never fails for AES
	return aead
}

// Encrypt returns nil for an empty text.
func (c Cipher) Encrypt(text string) Encrypted {
	if text == "" {
		return nil
	}
	c = c.advance(dayOf(time.Now()))
	return c.aead().Seal(binary.BigEndian.AppendUint32(nil, c.Day), nil, []byte(text), nil)
}

// Decrypt reports false if the key is forgotten, or is another database's.
func (c Cipher) Decrypt(e Encrypted) (text string, ok bool) {
	if len(e) < 4 {
		return "", len(e) == 0
	}
	day := binary.BigEndian.Uint32(e)
	if day < c.Day || day > max(c.Day, dayOf(time.Now()))+1 {
		return "", false
	}
	plain, err := c.advance(day).aead().Open(nil, nil, e[4:], nil)
	return string(plain), err == nil
}

// ForgetOldKeys makes unreadable what was encrypted more than keyLife before now. A database that awaits its repair keeps its key.
func (t *Trail) ForgetOldKeys(ctx context.Context, now time.Time) error {
	c, err := LoadCipher(ctx, t.db)
	if err != nil {
		return err
	}
	c = c.advance(dayOf(now.Add(-keyLife)))
	_, err = t.db.ExecContext(ctx, `UPDATE audit.cipher SET day = $1, key = $2 WHERE day < $1 AND NOT awaiting_repair()`, c.Day, c.Key)
	return postgres.Classify(err)
}
