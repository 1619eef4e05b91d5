package cli

type programCommands struct{}
