// Package e2e tests Sluice from outside: processes, HTTP, Kafka and SQL.
package e2e

import (
	"flag"
	"os"
	"runtime"
	"strconv"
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
	sluice = rig.Self(beSluice)
	// These tests mostly wait for servers, so more can run at once than there are cores. A -parallel flag still wins.
	if err := flag.Set("test.parallel", strconv.Itoa(max(6, runtime.GOMAXPROCS(0)))); err != nil {
		panic(err)
	}
	servers.Main(m)
}
