// Package apikey owns API keys, the sessions made from them, and what each role may do.
package apikey

// Role is what a key may do. Each role may do all that those before it may.
type Role string

// The roles, and Anyone for a route that needs no key.
const (
	Anyone  Role = "anyone"
	Ingest  Role = "ingest"
	Analyst Role = "analyst"
	Admin   Role = "admin"
)

// rank is zero for an unknown role.
func (r Role) rank() int {
	switch r {
	case Anyone:
		return 1
	case Ingest:
		return 2
	case Analyst:
		return 3
	case Admin:
		return 4
	}
	return 0
}

// Valid reports whether r is one of the constants.
func (r Role) Valid() bool { return r.rank() > 0 }

// Covers reports whether r may do all that the needed role may.
func (r Role) Covers(needed Role) bool { return needed.Valid() && r.rank() >= needed.rank() }
