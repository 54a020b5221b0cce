//go:build kafka

package kafka

import (
	"fmt"
	"math/rand/v2"
	"net"
	"testing"
)

// Ports lie below the kernel's ephemeral range, so that no connection takes one during a restart.
const lowestPort, portCount = 21000, 11000

// freeAddress reserves a port until the test ends. A stopped broker does not hold its port,
// so test processes keep apart by an abstract socket that is named after it.
func freeAddress(tb testing.TB) string {
	tb.Helper()
	for range 100 {
		address := fmt.Sprint("127.0.0.1:", lowestPort+rand.IntN(portCount))
		reservation, err := net.Listen("unix", "@kafsck-test-"+address)
		if err != nil {
			continue
		}
		tb.Cleanup(func() { check(tb, reservation.Close()) })
		if listener, err := net.Listen("tcp", address); err == nil {
			check(tb, listener.Close())
			return address
		}
	}
	tb.Fatal("no free port on 127.0.0.1")
	return ""
}
