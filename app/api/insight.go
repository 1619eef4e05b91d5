package api

// Insight is what the console's routes act on.
type Insight struct{}

func (r *router) insightRoutes() {}
