package cmd

import (
	"os"
	"path/filepath"
	"testing"

	"kafsck/testdata/corpus"
)

// A combined node that waits for a quorum may hold no lock yet. It does have its metadata log open for writing.
func TestANodeWithoutAQuorumStillCountsAsRunning(t *testing.T) {
	const flags = "--lost-node 1,3 --accept data-loss"
	r := newRecovery(t, "4.4-static-killed")
	logs, err := filepath.Glob(filepath.Join(r.Dirs(2)[0], metadataFolder, "*.log"))
	r.check(err)
	reader, err := os.Open(logs[len(logs)-1])
	r.check(err)
	defer reader.Close()
	r.plan(flags, 2).want(t, exitOK)

	before := corpus.Fingerprint(t, r.Root)
	writer, err := os.OpenFile(reader.Name(), os.O_RDWR, 0)
	r.check(err)
	r.apply(2).want(t, exitLocked, "is open for writing")
	kafsck(t, "repair", "--apply", r.Dirs(2)[0]).want(t, exitLocked)
	kafsck(t, "cluster", "plan", "--lost-node=1,3", "--accept=data-loss", "--output", r.file+"2", r.Dirs(2)[0]).want(t, exitFailed, "node 2 was running")
	before.AssertSame(t, r.Root)

	r.check(writer.Close())
	r.apply(2).want(t, exitOK)
}
