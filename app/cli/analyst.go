package cli

// analystCommands are those that bring in orders and work on the rules.
type analystCommands struct {
	Import   importCommand   `cmd:"" help:"Send CSV or JSON Lines files through the pipeline."`
	Simulate simulateCommand `cmd:"" help:"Send made-up shoppers and attacks, and report what was caught."`
	Rules    rulesCommand    `cmd:"" help:"Work with rules."`
}
