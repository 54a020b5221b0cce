package damage

import (
	"os"
	"slices"
	"strings"
)

const offsetEntry, timeEntry, abortEntry = 8, 12, 34

var indexKinds = []Kind{
	kind(".index missing", "index-missing", always(heals), removeSegment(second, ".index")),
	kind("all indexes missing", "index-missing", always(heals), removeAll("*index")),
	kind("all indexes missing, one bad batch", "bad-crc", always(loses), removeAll("*index"), editBatch(500, flip(payloadAt, 1))),
	kind("all indexes missing, offset under the base", "bad-offset", always(dies), removeAll("*index"), editBatch(600, add64(offsetAt, -512))),
	kind(".index missing, offset raised far", "bad-offset", always(dies), removeSegment(second, ".index"), editBatch(610, add64(offsetAt, 4096))),
	kind(".index empty", "", always(ignores), editSegment(second, ".index", empty)),
	kind(".index padded", "index-unsound", inClosed(ignores, heals), editSegment(second, ".index", pad(4096))),
	kind(".index of odd size", "index-unsound", inClosed(ignores, heals), editSegment(second, ".index", cut(3))),
	kind(".index points too far", "index-unsound", inClosed(wrong, heals), editSegment(second, ".index", add32(5*offsetEntry+4, 2*1561))),
	kind(".index points into a batch", "index-unsound", inClosed(wrong, heals), editSegment(second, ".index", flip(5*offsetEntry+6, 1))),
	kind(".index garbage", "index-unsound", inClosed(wrong, heals), editSegment(second, ".index", garbage)),
	kind(".index with a bad last offset, active", "index-unsound", [3]string{loses}, editSegment(active, ".index", flip(-6, 4))),
	kind(".index with a bad last position, active", "index-unsound", [3]string{loses}, editSegment(active, ".index", flip(-3, 1))),
	kind(".index padded, active", "index-unsound", [3]string{ignores}, editSegment(active, ".index", pad(1024))),
	kind(".index preallocated and wrong, active", "index-untrimmed", [3]string{"", note, note}, editSegment(active, ".index", written(offsetEntry, garbage))),

	kind(".timeindex missing", "timeindex-missing", inClosed(wrong, heals), removeSegment(second, ".timeindex")),
	kind(".timeindex empty", "timeindex-unsound", inClosed(wrong, heals), editSegment(second, ".timeindex", empty)),
	kind(".timeindex garbage", "timeindex-unsound", inClosed(wrong, heals), editSegment(second, ".timeindex", garbage)),
	kind(".timeindex padded", "timeindex-unsound", inClosed(loses, heals), editSegment(first, ".timeindex", pad(1200))),
	kind(".timeindex all zeros", "timeindex-unsound", inClosed(loses, heals), editSegment(first, ".timeindex", zeros)),
	kind(".timeindex ends too early", "timeindex-unsound", inClosed(loses, heals), editSegment(first, ".timeindex", add64(-timeEntry, -TimeOf(0)))),
	kind("every .timeindex padded", "timeindex-unsound", inClosed(loses, heals), editAll("*.timeindex", pad(1200))),
	kind(".timeindex of odd size", "timeindex-unsound", inClosed(wrong, heals), editSegment(second, ".timeindex", cut(5))),
	kind(".timeindex garbage, active", "timeindex-unsound", [3]string{wrong}, editSegment(active, ".timeindex", garbage)),
	kind(".timeindex ends past the log, active", "timeindex-unsound", [3]string{loses}, editSegment(active, ".timeindex", flip(-3, 1))),
	kind(".timeindex cut, active", "timeindex-unsound", [3]string{wrong}, editSegment(active, ".timeindex", cut(3*timeEntry))),
	kind(".timeindex missing, active", "timeindex-missing", inActive(ignores, heals), removeSegment(active, ".timeindex")),
	kind(".timeindex empty, active", "timeindex-unsound", [3]string{ignores}, editSegment(active, ".timeindex", empty)),

	kind(".txnindex missing", "txnindex-missing", inClosed(wrong, heals), removeSegment(second, ".txnindex")).of(Payments),
	kind(".txnindex missing, active", "txnindex-missing", inActive(wrong, heals), removeSegment(active, ".txnindex")).of(Payments),
	kind(".txnindex empty", "txnindex-unsound", inClosed(wrong, heals), editSegment(second, ".txnindex", empty)).of(Payments),
	kind(".txnindex cut", "txnindex-unsound", inClosed(wrong, heals), editSegment(second, ".txnindex", cut(abortEntry+5))).of(Payments),
	kind(".txnindex zeros", "txnindex-unsound", always(heals), editSegment(second, ".txnindex", zeros)).of(Payments),
	kind(".txnindex zeros, segment 0", "txnindex-unsound", inClosed(wrong, heals), editSegment(first, ".txnindex", zeros)).of(Payments),
	kind(".txnindex garbage", "txnindex-unsound", always(dies), editSegment(second, ".txnindex", garbage)).of(Payments),
}

const epochs, topicID, identity = "leader-epoch-checkpoint", "partition.metadata", "../meta.properties"

func crlf(data []byte) []byte { return replace("\n", "\r\n")(replace("\r", "")(data)) }

var stateKinds = []Kind{
	kind(".snapshot empty", "bad-producer-snapshot", always(heals), editNewest("*.snapshot", empty)),
	kind(".snapshot corrupt", "bad-producer-snapshot", always(heals), editNewest("*.snapshot", flip(-1, 1))),
	kind(".snapshot missing", "", always(ignores), removeAll("*.snapshot")),
	kind(".snapshot past the end", "bad-producer-snapshot", always(heals), func(p *Partition) {
		p.write("00000000000000009000.snapshot", p.read(p.file(active, ".snapshot")))
	}),

	kind("epochs missing", "epoch-mismatch", always(ignores), removeFile(epochs)),
	kind("epochs empty", "epoch-mismatch", always(ignores), editFile(epochs, empty)),
	kind("epochs with CRLF", "", always(ignores), editFile(epochs, crlf)),
	kind("epochs contradict the batches", "epoch-mismatch", always(ignores), editFile(epochs, replace(" 700", " 900"))),
	kind("epochs ahead of the log", "epoch-mismatch", always(heals), editFile(epochs, replace("0\n2\n", "0\n3\n")), editFile(epochs, replace(" 700\n", " 700\n9 9000\n"))),
	kind("epochs zeroed", "bad-epoch-checkpoint", always(dies), editFile(epochs, zeros)),
	kind("epochs miscounted", "bad-epoch-checkpoint", always(dies), editFile(epochs, replace("0\n2\n", "0\n3\n"))),

	kind("recovery points zeroed", "bad-checkpoint", always(dies), editFile("../"+recoveryPoints, zeros)),
	kind("recovery points zeroed, one bad batch", "bad-crc", inActive(wrong, loses), editFile("../"+recoveryPoints, zeros), editBatch(600, flip(payloadAt, 1))).alone(),
	kind("log starts garbage", "bad-checkpoint", always(dies), editFile("../"+logStarts, garbage)),
	kind("high watermarks miscounted", "bad-checkpoint", always(dies), editFile("../"+highWatermarks, become("0\n7\norders 0 1500\n"))),
	kind("cleaner offsets garbage", "bad-checkpoint", always(dies), editFile("../"+cleanerOffsets, become("garbage\n"))),
	kind("checkpoints missing", "log-start-lost", always(wrong), eachCheckpoint(removeFile)).of(Trimmed).alone(),
	kind("checkpoints empty", "checkpoint-missing", [3]string{heals}, eachCheckpoint(func(name string) func(*Partition) { return editFile(name, empty) })).alone(),
	kind("recovery points empty, one bad batch", "bad-crc", inActive(wrong, loses), editFile("../"+recoveryPoints, empty), editBatch(600, flip(payloadAt, 1))).alone(),
	kind("log start lost", "log-start-lost", [3]string{wrong}, setCheckpoint(logStarts, "0")).of(Trimmed),
	kind("log start past the end", "log-start-past-end", always(loses), setCheckpoint(logStarts, "9000")),
	kind("recovery point past the end", "checkpoint-past-end", always(heals), setCheckpoint(recoveryPoints, "9000")),
	kind("high watermark past the end", "checkpoint-past-end", always(ignores), setCheckpoint(highWatermarks, "9000")),
	kind("cleaner offset past the end", "checkpoint-past-end", always(heals), setCheckpoint(cleanerOffsets, "9000")),
	kind("checkpoints with CRLF", "", always(ignores), eachCheckpoint(func(name string) func(*Partition) { return editFile(name, crlf) })),

	kind("topic id missing", "wrong-topic-id", always(loses), removeFile(topicID)),
	kind("topic id of another topic", "wrong-topic-id", always(loses), create(topicID, "version: 0\ntopic_id: b3RoZXItdG9waWMtaWQtMQ")),
	kind("topic id with CRLF", "", always(ignores), editFile(topicID, crlf)),
	kind("topic id empty", "bad-topic-id", always(dies), editFile(topicID, empty)),
	kind("topic id zeroed", "bad-topic-id", always(dies), editFile(topicID, zeros)),
	kind("meta.properties missing", "bad-meta-properties", always(dies), removeFile(identity)),
	kind("meta.properties empty", "bad-meta-properties", always(dies), editFile(identity, empty)),
}

var nameKinds = []Kind{
	kind("lost+found", "foreign-folder", always(dies), folder("../lost+found")),
	kind("hidden folder", "foreign-folder", always(dies), folder("../.kafsck")),
	kind("folder ending in .bak", "foreign-folder", always(dies), folder("../orders-0.bak")),
	kind("folder named like a partition", "stray-partition", inActive(heals, note), folder("../backup-1")),
	kind("retired folder", "retired-folder", always(note), folder("../gone-0.dfea3cbb989d4f5aa8fdd181e72b1119-delete")),
	kind("plain files in the directory", "", always(ignores), create("../notes.txt", "x"), create("../"+recoveryPoints+".tmp", "x")),
	kind("notes and a folder in a partition", "", always(ignores), create("notes.txt", "x"), folder("old")),
	kind("temporary file of ours", "leftover", always(note), create(".kafsck-123.tmp", "x")),
	kind("unfinished repair", "repair-unfinished", always(ignores), create("../.kafsck-unfinished", "")),
	kind("copy ending in .bak", "foreign-file", always(note), copySegment(second, ".log", ".log.bak", nil)),
	kind("kafsck.log", "foreign-file", always(dies), create("kafsck.log", "x")),
	kind("500.log", "foreign-file", always(wrong), create("500.log", "")),
	kind("400.log", "foreign-file", always(ignores), create("400.log", "")),
	kind("old.index", "foreign-file", always(dies), create("old.index", "x")),
	kind("x.snapshot", "foreign-file", always(dies), create("x.snapshot", "x")),
	kind("x.swap", "foreign-file", always(dies), create("x.swap", "x")),
	kind("x.cleaned", "foreign-file", always(dies), create("x.cleaned", "x")),
	kind(".deleted", "leftover", always(note), copySegment(second, ".log", ".log.deleted", nil)),
	kind(".cleaned", "leftover", always(note), copySegment(second, ".log", ".log.cleaned", cut(5000))),
	kind(".swap whole", "leftover", always(note), copySegment(second, ".log", ".log.swap", nil),
		copySegment(second, ".index", ".index.swap", nil), copySegment(second, ".timeindex", ".timeindex.swap", nil)),
	kind(".swap without indexes", "timeindex-missing", inClosed(wrong, heals), copySegment(second, ".log", ".log.swap", nil)),
	kind(".swap without its .txnindex", "txnindex-missing", inClosed(wrong, heals), copySegment(second, ".log", ".log.swap", nil),
		copySegment(second, ".index", ".index.swap", nil), copySegment(second, ".timeindex", ".timeindex.swap", nil)).of(Payments),
	kind(".swap with a zero tail", "zeros", always(dies), copySegment(second, ".log", ".log.swap", pad(4096))),
	kind(".swap torn", "bad-swap", always(loses), copySegment(second, ".log", ".log.swap", cut(20000))),
	kind(".swap empty", "bad-swap", always(loses), copySegment(second, ".log", ".log.swap", empty)),
	kind(".swap above a .cleaned, the only copy", "only-copy", always(loses), copySegment(first, ".log", ".log.cleaned", nil),
		removeSegment(third, ".index", ".timeindex"), func(p *Partition) { p.rename(p.file(third, ".log"), p.file(third, ".log.swap")) }),
}

var internalKinds = []Kind{
	kind("group offsets: hole", "zeros", inActive(blocks, loses), hole(20)).of(groups),
	kind("group offsets: one bit", "bad-crc", inActive(wrong, loses), editBatch(20, flip(-34, 1))).of(groups),
	kind("group offsets: length past the end", "bad-length", inActive(wrong, loses), editBatch(20, add32(lengthAt, 1<<20))).of(groups),
	kind("metadata: zero tail", "zeros", always(heals), zeroTail(active)).of(metadata).alone(),
	kind("metadata: garbage indexes", "", always(ignores), editAll("*.index", written(offsetEntry, garbage))).of(metadata).alone(),
	kind("metadata: one bit, all under a snapshot", "bad-crc", [3]string{heals}, endAtSnapshot, editBatch(20, flip(payloadAt, 1))).of(metadata).alone(),
	kind("metadata: one bit under a snapshot", "bad-crc", always(loses), editBatch(20, flip(payloadAt, 1))).of(metadata).alone(),
	kind("metadata: one bit, no snapshot", "bad-crc", always(loses), keepOldestSnapshot, editBatch(20, flip(payloadAt, 1))).of(metadata).alone(),
	kind("newest KRaft snapshot flipped", "bad-kraft-snapshot", always(dies), editNewest("*.checkpoint", flip(200, 1))).of(metadata),
	kind("newest KRaft snapshot empty", "bad-kraft-snapshot", always(dies), editNewest("*.checkpoint", empty)).of(metadata),
	kind("newest KRaft snapshot cut", "bad-kraft-snapshot", always(dies), editNewest("*.checkpoint", cut(5000))).of(metadata),
	kind("newest KRaft snapshot cut after its header", "bad-kraft-snapshot", [3]string{dies}, editNewest("*.checkpoint", firstBatch)).of(metadata).alone(),
	kind("newest KRaft snapshot cut in its footer", "bad-kraft-snapshot", [3]string{ignores}, editNewest("*.checkpoint", cut(5))).of(metadata).alone(),
	kind("older KRaft snapshot flipped", "bad-kraft-snapshot", always(ignores), editAll("00000000000000000000-*", flip(200, 1))).of(metadata).alone(),
	kind("quorum-state empty", "bad-quorum-state", always(dies), editFile("quorum-state", empty)).of(metadata),
	kind("quorum-state zeroed", "bad-quorum-state", always(dies), editFile("quorum-state", zeros)).of(metadata),
	kind("quorum-state missing", "", always(ignores), removeFile("quorum-state")).of(metadata).alone(),
}

func eachCheckpoint(step func(name string) func(*Partition)) func(*Partition) {
	return func(p *Partition) {
		for _, name := range checkpoints {
			step("../" + name)(p)
		}
	}
}

func folder(name string) func(*Partition) {
	return func(p *Partition) { check(p.tb, os.MkdirAll(p.path(name), 0o755)) }
}

func copySegment(segment int, from, to string, change edit) func(*Partition) {
	return func(p *Partition) {
		if p.write(p.file(segment, to), p.read(p.file(segment, from))); change != nil {
			p.edit(p.file(segment, to), change)
		}
	}
}

func keepOldestSnapshot(p *Partition) {
	p.remove(slices.DeleteFunc(p.glob("*.checkpoint"), func(name string) bool { return strings.HasPrefix(name, p.segments[0]) })...)
}

func endAtSnapshot(p *Partition) {
	cutBefore(p.Start)(p)
	p.remove(slices.Max(p.glob("*.snapshot")))
}
