package app_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"sluice/app"
)

func TestWithoutKeysAnAppListensOnlyOnLoopback(t *testing.T) {
	for _, addr := range []string{":8080", "0.0.0.0:8080", "[::]:8080", "203.0.113.7:8080"} {
		_, err := app.New(app.Config{Dev: true, Options: app.Options{Listen: addr}})
		assert.ErrorContains(t, err, "loopback", addr)
	}
}
