package api

import (
	"net"
	"net/http"
	"net/netip"
	"strings"
)

// All replies share these values. Header.Set replaces a slice, and Add copies a full one.
var (
	contentPolicy = []string{"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"}
	noSniff    = []string{"nosniff"}
	noStore    = []string{"no-store"}
	sameOrigin = []string{"same-origin"}
)

// confine tells browsers what they may do with a reply. A handler can replace each header.
func confine(h http.Header) {
	h["Content-Security-Policy"] = contentPolicy
	h["X-Content-Type-Options"] = noSniff
	h["Cache-Control"] = noStore
	h["Referrer-Policy"] = sameOrigin
	h["Cross-Origin-Resource-Policy"] = sameOrigin
}

// refuseForeign keeps web pages from using a browser's cookie, or its reach into this network.
func (s *Server) refuseForeign(r *http.Request) *Problem {
	// The library lets every GET pass. Only following a link may, which shows the other site nothing.
	judged := http.Request{Method: http.MethodPost, Host: r.Host, URL: r.URL, Header: r.Header}
	if s.origins.Check(&judged) != nil && (r.Method != http.MethodGet || r.Header.Get("Sec-Fetch-Dest") != "document") {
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
