package verify

import "kafsck/format/text"

// Remedy is what mends a finding. Programs read it, and people read Finding.Fix.
type Remedy string

// The remedies that are no command of kafsck's, or that take more than the damaged files.
const (
	RemedyNone             Remedy = "none"
	RemedyByHand           Remedy = "by-hand"
	RemedyAbortTransaction Remedy = "abort-transaction"
	RemedyRefill           Remedy = "refill" // from another replica
)

// The remedies that a command of kafsck's carries out.
const (
	RemedyRebuildIndex           Remedy = "rebuild-index"
	RemedyMendLog                Remedy = "mend-log"
	RemedyMendRecords            Remedy = "mend-records"
	RemedySettleLeftovers        Remedy = "settle-leftovers"
	RemedyRemoveOrphan           Remedy = "remove-orphan"
	RemedyRemoveProducerSnapshot Remedy = "remove-producer-snapshot"
	RemedyRemoveKRaftSnapshot    Remedy = "remove-kraft-snapshot"
	RemedyRewriteEpochs          Remedy = "rewrite-epochs"
	RemedyRewriteTopicID         Remedy = "rewrite-topic-id"
	RemedyRewriteCheckpoint      Remedy = "rewrite-checkpoint"
	RemedyLowerCheckpoint        Remedy = "lower-checkpoint"
	RemedyResetLogStart          Remedy = "reset-log-start"
	RemedyRestoreLogStart        Remedy = "restore-log-start"
)

// Command is the kafsck command that carries the remedy out when it is given the
// damaged files alone, such as "repair --deep". It is "" where there is none.
func (r Remedy) Command() string {
	switch r {
	case RemedyNone, RemedyByHand, RemedyAbortTransaction, RemedyRefill, "":
		return ""
	case RemedyRebuildIndex:
		return "rebuild"
	case RemedyMendRecords:
		return "repair --deep"
	}
	return "repair"
}

// prescribe gives a finding its row's remedy and fix, unless its check chose others.
func (f *Finding) prescribe() {
	row := f.Code.row()
	switch {
	case f.Remedy != "":
	case f.Severity == Note && row.remedy.Command() != "":
		f.Remedy = RemedyNone
	case row.remedy == RemedyRebuildIndex && f.segment != nil && f.segment.Leftover != "":
		f.Remedy = RemedySettleLeftovers // only a repair puts a .swap in place
	default:
		f.Remedy = row.remedy
	}
	switch {
	case f.Fix != "":
	case row.advice != "" && f.Remedy == row.remedy:
		f.Fix = row.advice
	case f.Remedy.Command() != "":
		f.Fix = "kafsck " + f.Remedy.Command() + " " + text.QuotePath(f.folder())
	default:
		f.Fix = "Nothing is needed."
	}
}

// folder is the partition's, or for a directory's own files the directory.
func (f *Finding) folder() string {
	switch {
	case f.Partition != nil:
		return f.Partition.Path
	case f.Dir != nil:
		return f.Dir.Path
	}
	return f.Path
}
