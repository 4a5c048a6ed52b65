package replicas

import "slices"

// A Route steers the attempts of one call. It is a value: copy it to send parts of the call on
// different ways. It starts as [Pool.NewRoute].
type Route struct {
	// Rejections counts the attempts in a row that found every handshake rejected.
	Rejections int

	channel  uint32
	chosen   string   // The replica of the latest attempt, if it reached one.
	failed   string   // Used again only if no other is ready.
	excluded []string // Never used again.
}

// AfterFailure returns the route for a retry, which prefers another replica.
func (r Route) AfterFailure() Route {
	return Route{Rejections: r.Rejections, channel: r.channel + 1, failed: r.chosen, excluded: r.excluded}
}

// Elsewhere returns a route that rules out the latest attempt's replica.
func (r Route) Elsewhere() Route {
	return Route{channel: r.channel + 1, excluded: append(slices.Clip(r.excluded), r.chosen)}
}
