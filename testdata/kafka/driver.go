//go:build kafka

package kafka

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"sync"
	"testing"
)

// driver is the one JVM that serves every Client of a test process. It runs Driver.java, and ends with its input.
var driver struct {
	sync.Mutex
	commands *json.Encoder
	answers  *json.Decoder
}

type fields = map[string]any

func startDriver(tb testing.TB) {
	tb.Helper()
	cmd := java(compiled(tb, "Driver.java", "ClusterAdmin.java", "corpus/Client.java"), logLevel("off"), "Driver")
	cmd.Stderr = os.Stderr
	stdin, err := cmd.StdinPipe()
	check(tb, err)
	stdout, err := cmd.StdoutPipe()
	check(tb, err)
	check(tb, cmd.Start())
	driver.commands, driver.answers = json.NewEncoder(stdin), json.NewDecoder(stdout)
}

// try runs one command and decodes its answer into result, which may be nil.
// The error is what Kafka's client threw.
func (c *Client) try(op string, args fields, result any) error {
	c.tb.Helper()
	driver.Lock()
	defer driver.Unlock()
	if driver.commands == nil {
		startDriver(c.tb)
	}
	command := fields{"op": op, "address": c.address}
	maps.Copy(command, args)
	check(c.tb, driver.commands.Encode(command))
	answer := struct {
		Result any
		Error  string
	}{Result: result}
	check(c.tb, driver.answers.Decode(&answer))
	if answer.Error != "" {
		return fmt.Errorf("%s: %s", op, answer.Error)
	}
	return nil
}

// do is try for a command that must succeed.
func (c *Client) do(op string, args fields, result any) {
	c.tb.Helper()
	check(c.tb, c.try(op, args, result))
}
