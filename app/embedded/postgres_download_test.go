package embedded

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The test's jar holds a .txz with a shell script, bin/postgres, and a link to it, bin/postmaster.
func TestADownloadIsUnpackedOnlyIfItHasThePinnedHash(t *testing.T) {
	jar, err := os.ReadFile("testdata/postgres.jar")
	require.NoError(t, err)
	mirror := httptest.NewServer(http.FileServer(http.Dir("testdata"))) // it has no checksum files
	defer mirror.Close()
	cache := t.TempDir()
	home := filepath.Join(cache, "postgresql")

	r, err := findRelease(defaultMajor, "linux-amd64")
	require.NoError(t, err)
	r.url = mirror.URL + "/postgres.jar"
	require.ErrorContains(t, r.install(t.Context(), home), "and should be "+r.sha256)
	left, err := os.ReadDir(cache)
	require.NoError(t, err)
	assert.Empty(t, left)

	r.sha256 = fmt.Sprintf("%x", sha256.Sum256(jar))
	require.NoError(t, r.install(t.Context(), home))
	program, err := os.ReadFile(filepath.Join(home, "bin", "postmaster"))
	require.NoError(t, err)
	assert.Equal(t, "#!/bin/sh\n", string(program))
}

func TestEachReleasedPlatformHasAPinnedDownloadAndNoOtherIsTried(t *testing.T) {
	for _, platform := range []string{"linux-amd64", "linux-arm64v8", "darwin-amd64", "darwin-arm64v8"} {
		r, err := findRelease(defaultMajor, platform)
		require.NoError(t, err)
		assert.Regexp(t, `^[0-9a-f]{64}$`, r.sha256)
	}
	_, err := findRelease(defaultMajor, "linux-riscv64")
	assert.EqualError(t, err, "no download of version 17 is known for linux-riscv64")
}
