//go:build linux

package runbooks

import (
	"fmt"
	"os/exec"
	"testing"

	"kafsck/testdata/corpus"
	"kafsck/testdata/damage"
	"kafsck/testdata/forge"
)

const (
	rescuePage = "only-the-disks.md"
	poisonPage = "poison-message.md"
	poison     = "\x00\xffbad\x00\xde\xad\xbe\xef"
)

// event is a record of the topic that the poison page speaks of.
func event(partition, offset int) (key, value []byte) {
	key, value = fmt.Append(nil, "event-", offset), []byte{0, 0xde, 0xad, 0xbe, byte(offset)}
	if partition == 1 && offset == 42 {
		value = []byte(poison)
	}
	return key, value
}

func poisonedTopic(_ *testing.T, m *machine) {
	for partition := range 2 {
		b := forge.Batch{Timestamp: damage.TimeOf(0), Codec: forge.Zstd}
		for offset := range 100 {
			key, value := event(partition, offset)
			b.Records = append(b.Records, forge.Record{TimestampDelta: 1000 * int64(offset), Key: key, Value: value})
		}
		m.write(fmt.Sprintf("/var/lib/kafka/events-%d/00000000000000000000.log", partition), string(b.Bytes()))
	}
}

func TestTheDisksAreLeftAsTheyWere(t *testing.T) {
	m := scene(t, rescuePage)
	before := corpus.Fingerprint(t, m.path("mnt"))
	before.AssertSame(t, m.follow(rescuePage).path("mnt"))
}

func TestLinesForTheConsoleProducerAreRefusedWhereTheyWouldLie(t *testing.T) {
	if _, err := exec.LookPath("jq"); err != nil {
		t.Skip("jq is not installed")
	}
	m := newMachine(t)
	m.write("as-lines.jq", read(t, docs+"/as-lines.jq"))
	m.mount(corpus.LogDir(t, "4.4-clean", "odd-bytes-0"), "binary")
	for _, folder := range []string{"a-0", "b-0"} {
		m.write("text/"+folder+"/00000000000000000000.log", string(forge.Batch{Records: forge.Values("one")}.Bytes()))
	}
	const dump, lines = "kafsck dump-log --committed --format json ", " | jq -nr -f as-lines.jq"
	m.run(dump+"text/a-0"+lines).want(0, "NULL\tone\n")
	m.run(dump+"text/a-0 | sed '$d'"+lines).want(5, "cut off")
	m.run(dump+"text"+lines).want(5, "two topics")
	m.run(dump+"binary"+lines).want(5, "is not one line of text")
}
