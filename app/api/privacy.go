package api

// Privacy is what erasure and expiry act on.
type Privacy struct{}

func (r *router) privacyRoutes() {}
