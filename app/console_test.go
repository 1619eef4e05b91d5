package app_test

import (
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sluice/app"
	"sluice/app/apptest"
)

func TestThePipelinePageDrawsAProgramsOwnHandler(t *testing.T) {
	s := apptest.Start(t, "", func(a *app.App) {
		app.Register(a, app.Handler[app.Event]{
			Name: "loyalty", Topic: a.Topics().DecidedTopic, Emits: []string{"points"}, Handle: nothing,
		})
	})
	resp, err := http.Get(s.URL + "/console/pipeline")
	require.NoError(t, err)
	defer resp.Body.Close()
	page, err := io.ReadAll(resp.Body)
	require.NoError(t, err)
	assert.Contains(t, string(page), "<title>Handler loyalty</title>")
	assert.Contains(t, string(page), "<title>Topic points</title>")
}
