package child

import (
	"errors"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
)

// Ports come from below the range that systems hand to outgoing connections,
// so none of those can take one before its server binds it, or while it is down.
const (
	firstPort = 15000
	portCount = 17000
)

var ports = struct {
	sync.Mutex
	next int
}{next: rand.N(portCount)}

// FreePort returns a loopback port that is unused now.
func FreePort() (int, error) {
	ports.Lock()
	defer ports.Unlock()
	var err error
	for range 200 {
		ports.next = (ports.next + 1) % portCount
		port := firstPort + ports.next
		var listener net.Listener
		listener, err = net.Listen("tcp", Loopback(port))
		if err == nil {
			return port, listener.Close()
		}
	}
	return 0, errors.Join(errors.New("found no free port"), err)
}

// Loopback is the address of a local port.
func Loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }
