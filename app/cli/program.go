package cli

import (
	"fmt"
	"io"
	"runtime"

	completion "github.com/jotaen/kong-completion"

	"sluice/app/internal/server"
)

type programCommands struct {
	Version    versionCommand        `cmd:"" help:"Print the version."`
	Completion completion.Completion `cmd:"" help:"Set up tab completion in bash, zsh or fish."`
}

type versionCommand struct{ output }

func (c *versionCommand) Run() error {
	build := struct {
		Version  string `json:"version"`
		Go       string `json:"go"`
		Platform string `json:"platform"`
	}{server.Version(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
	return c.print(build, func(w io.Writer) error {
		_, err := fmt.Fprintf(w, "sluice %s (%s, %s)\n", build.Version, build.Go, build.Platform)
		return err
	})
}
