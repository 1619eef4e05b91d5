package embedded

import (
	"strings"

	"sluice/app/embedded/child"
)

// onPort calls start with the wanted port, or with a free one if that is 0.
// Another program can take a free port before the server binds it, so that
// case is tried again.
func onPort[Server any](wanted int, start func(port int) (*Server, error)) (*Server, error) {
	if wanted != 0 {
		return start(wanted)
	}
	for attempt := 1; ; attempt++ {
		port, err := child.FreePort()
		if err != nil {
			return nil, err
		}
		server, err := start(port)
		// A child process reports the cause only in its log, whose text is in the error.
		if err == nil || attempt == 5 || !strings.Contains(strings.ToLower(err.Error()), "already in use") {
			return server, err
		}
	}
}
