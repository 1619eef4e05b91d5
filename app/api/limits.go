package api

import "time"

// Limits are the settings that bound what callers can ask of one process.
type Limits struct {
	RateLimit      int   `help:"Requests a second that each API key may send to this process. Beyond it they get 429." default:"100000"`
	BacktestMemory int64 `help:"MiB of windows that a backtest holds at once. More takes several passes." default:"192" placeholder:"MIB"`
}

// The budgets of one process. A lone caller can take half of each.
const (
	// requestBudget is below the connection limit, so there is always an idle connection to close for a new one.
	requestBudget  = 4000
	waiterBudget   = 2048
	backtestBudget = 8
	// bodyBudget gives a lone caller room for the largest batch. A body takes about three times its size in memory.
	bodyBudget = 2*MaxBatchBytes + 8<<20
)

// How a body is counted against bodyBudget.
const (
	// A body of up to freeBodyBytes is not counted, so an ordinary order always fits. requestBudget bounds their sum.
	freeBodyBytes = 8 << 10
	// Many short items take more memory than their bytes say, so each counts for at least this much.
	bytesPerOrder     = 512
	bytesPerJSONToken = 128
	// decodedBodyCopies multiplies the size of a body that huma or a form parser copies.
	decodedBodyCopies = 2
)

const (
	// maxActiveRequests is the number of slots: how many of one caller's requests run at once. It is half of the
	// database's pool, and bounds the memory of responses. Other requests queue for up to maxQueueTime.
	maxActiveRequests = 8
	maxQueueTime      = 10 * time.Second
)

const (
	// maxPageBodyBytes is for the console's forms. Each operation has a limit of its own.
	maxPageBodyBytes = 16 << 20
	// maxKeylessBodyBytes is for the sign-in form.
	maxKeylessBodyBytes = 16 << 10
	// maxJSONTokens leaves room for 10,000 labels or list entries with every field.
	maxJSONTokens = 250_000
	maxJSONDepth  = 32
)

const (
	// maxErrors is how many bad fields a problem lists, and maxErrorBytes how much of each name and message.
	maxErrors     = 32
	maxErrorBytes = 500
	// Once a batch has listed maxBatchErrors, each further order gets only its first.
	maxBatchErrors = 2000
)
