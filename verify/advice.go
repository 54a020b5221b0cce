package verify

import "kafsck/format/text"

// advice is the fix for the findings that no command of ours mends.
var advice = map[Code]string{
	OffsetOverflow:    "Nothing is needed: the broker splits the segment when it next recovers or compacts it.",
	OffsetGap:         "If no repair explains it, a segment was lost. 'kafsck repair --from REPLICA' fills the gap from another replica.",
	IndexUntrimmed:    "Nothing is needed: the next start rebuilds it.",
	BadMetaProperties: "Write it again with this broker's cluster id and node id; 'kafka-storage.sh format' does, and keeps the data.",
	BadQuorumState:    "On a broker-only node or the sole controller, remove the file. On one of several controllers it holds a vote: replace the controller as after a lost disk.",
	BadKRaftSnapshot:  "Copy the snapshot from another node. If the metadata log is whole from offset 0, removing the bad snapshot is enough.",
	ForeignFile:       "Move the file out of the partition's folder.",
	Leftover:          "Nothing is needed.",
	RetiredFolder:     "Nothing is needed.",
	StrayPartition:    "If the data is still wanted, move the folder out of the log directory. Otherwise nothing is needed.",
	DiskFull:          "Free some space, or grow the disk. Folders that end in -delete can go first.",
	RepairUnfinished:  "Run the interrupted command again, and it finishes.",
}

func fixFor(f *Finding) string {
	if fix, ok := advice[f.Code]; ok {
		return fix
	}
	if f.Severity == Note {
		return advice[Leftover]
	}
	target := f.Dir.Path
	if f.Partition != nil {
		target = f.Partition.Path
	}
	switch f.Code {
	case IndexMissing, IndexUnsound, TimeIndexMissing, TimeIndexUnsound, TxnIndexMissing, TxnIndexUnsound:
		if f.segment == nil || f.segment.Leftover == "" { // only a repair puts a .swap in place
			return "kafsck rebuild " + text.QuotePath(target)
		}
	case BadRecords:
		return "kafsck repair --deep " + text.QuotePath(target)
	}
	return "kafsck repair " + text.QuotePath(target)
}
