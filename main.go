// Command kafsck is fsck for Apache Kafka: it reads a broker's log directory
// offline, says what is wrong, and mends it.
package main

import (
	"os"

	"kafsck/cmd"
)

func main() { os.Exit(cmd.Main(os.Args)) }
