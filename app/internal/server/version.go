package server

import "runtime/debug"

// version is set by the linker in a release.
var version string

// Version is the release, or else what Go knows of the commit that was built.
func Version() string {
	if version != "" {
		return version
	}
	build, ok := debug.ReadBuildInfo()
	if ok && build.Main.Path == "sluice" && build.Main.Version != "(devel)" && build.Main.Version != "" {
		return build.Main.Version
	}
	return "devel"
}
