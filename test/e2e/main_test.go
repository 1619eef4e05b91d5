// Package e2e tests Sluice from outside: processes, HTTP, Kafka and SQL.
package e2e

import (
	"os"
	"testing"

	"sluice/app/cli"
	"sluice/test/rig"
	"sluice/test/servers"
)

// The test binary stands in for sluice, so it is never out of date and needs no second build.
const beSluice = "E2E_BE_SLUICE"

var sluice rig.Program

func TestMain(m *testing.M) {
	if os.Getenv(beSluice) != "" {
		cli.Main()
		return
	}
	self, err := os.Executable()
	if err != nil {
		panic(err)
	}
	sluice = rig.Program{Path: self, Env: []string{beSluice + "=1"}}
	servers.Main(m)
}
