package api

// Limits are the settings that bound what callers can ask of one process.
type Limits struct {
	RateLimit      int   `help:"Requests a second that each API key may send to this process. Beyond it they get 429." default:"100000"`
	BacktestMemory int64 `help:"MiB of windows that a backtest may hold at once. A larger one takes several passes." default:"192" placeholder:"MIB"`
}
