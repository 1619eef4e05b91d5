package cli

import (
	"errors"
	"log/slog"
	"regexp"
	"strconv"
	"strings"
	"testing"

	json "github.com/go-json-experiment/json/v1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

var hostileText = rapid.Custom(func(t *rapid.T) string {
	controls := []string{"\x1b[2J", `\x1b[2J`, "\x1b]0;title\a", "\u009b2J", "\u202e", "\r", "\n", "\x7f", "\U000e0001", " "}
	pieces := rapid.OneOf(rapid.SampledFrom(controls), rapid.String())
	return strings.Join(rapid.SliceOfN(pieces, 1, 4).Draw(t, "pieces"), "")
})

func requireOneLineOfText(t require.TestingT, out string) {
	acts := func(r rune) bool { return !strconv.IsGraphic(r) }
	require.False(t, strings.ContainsFunc(strings.TrimSuffix(out, "\n"), acts), "%q", out)
}

func TestUsersTextCannotActOnATerminal(t *testing.T) {
	ownColours := regexp.MustCompile("\x1b\\[(0|2|92)m")
	rapid.Check(t, func(t *rapid.T) {
		text := hostileText.Draw(t, "text")
		var log, row, document strings.Builder

		textLog(&log, slog.LevelInfo, true).Info(text, "order", text, "error", errors.New(text))
		requireOneLineOfText(t, ownColours.ReplaceAllString(log.String(), ""))

		require.NoError(t, columns(&row, []any{text, text}))
		requireOneLineOfText(t, row.String())

		require.NoError(t, json.NewEncoder(terminalSafeJSON{&document}).Encode(text))
		requireOneLineOfText(t, document.String())
		var decoded string
		require.NoError(t, json.Unmarshal([]byte(document.String()), &decoded))
		assert.Equal(t, text, decoded)
	})
}
