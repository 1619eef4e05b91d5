// Package keys owns API keys and what each role may do.
package keys

// Role is what a key may do. Each role may do all that those before it may.
type Role string

// The roles, and Anyone for a route that needs no key.
const (
	Anyone  Role = "anyone"
	Ingest  Role = "ingest"
	Analyst Role = "analyst"
	Admin   Role = "admin"
)
