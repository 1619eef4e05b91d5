package api

import (
	"net"
	"net/http"
	"net/netip"
	"strings"
)

// All responses share these slices. That is safe: Header.Set replaces a slice, and Add copies one that is full.
var (
	contentPolicy = []string{"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"}
	noSniff    = []string{"nosniff"}
	noStore    = []string{"no-store"}
	sameOrigin = []string{"same-origin"}
)

// setSecurityHeaders limits what browsers may do with a response. A handler can replace each header.
func setSecurityHeaders(h http.Header) {
	h["Content-Security-Policy"] = contentPolicy
	h["X-Content-Type-Options"] = noSniff
	h["Cache-Control"] = noStore
	h["Referrer-Policy"] = sameOrigin
	h["Cross-Origin-Resource-Policy"] = sameOrigin
}

// checkOrigin refuses requests from other sites' pages (CSRF), and under dev, other host names (DNS rebinding).
func (s *Server) checkOrigin(r *http.Request) *Problem {
	// CrossOriginProtection allows every GET, so check the request as a POST. The only GET
	// to allow is following a link, which shows the other site nothing.
	asPost := http.Request{Method: http.MethodPost, Host: r.Host, URL: r.URL, Header: r.Header}
	if s.origins.Check(&asPost) != nil && (r.Method != http.MethodGet || r.Header.Get("Sec-Fetch-Dest") != "document") {
		return newProblem(http.StatusForbidden, "requests from another site's pages are refused")
	}
	if s.Dev && !IsLoopback(r.Host) {
		return newProblem(http.StatusForbidden, "sluice dev answers only under localhost or a loopback address")
	}
	return nil
}

// IsLoopback reports whether a host, with or without a port, names this machine alone.
func IsLoopback(hostPort string) bool {
	host, _, err := net.SplitHostPort(hostPort)
	if err != nil {
		host = strings.Trim(hostPort, "[]")
	}
	addr, _ := netip.ParseAddr(host)
	return addr.IsLoopback() || strings.EqualFold(host, "localhost")
}
