package cli

// analystCommands are those that bring in orders and work on the rules.
type analystCommands struct {
	Import   importCommand   `cmd:"" help:"Send CSV or JSON Lines files through the pipeline."`
	Simulate simulateCommand `cmd:"" help:"Send made-up shoppers and attacks, and report what was caught."`
	Rules    rulesCommand    `cmd:"" help:"Check, apply, list and roll back rules."`
	Backtest backtestCommand `cmd:"" help:"Try rules on files or on the stored orders, changing nothing."`
	Train    trainCommand    `cmd:"" help:"Fit a scorecard to labelled orders, and write it as a rules file."`
	Labels   labelsCommand   `cmd:"" help:"Say which orders were frauds."`
	Review   reviewCommand   `cmd:"" help:"Work the review queue."`
	Lists    listsCommand    `cmd:"" help:"Allow and block orders by a field: ${list_fields}."`
}
