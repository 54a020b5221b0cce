package verify

import (
	"kafsck/format/broker"
	"kafsck/format/text"
)

// Remedy is what mends a finding. Programs read it, and people read Finding.Fix.
type Remedy string

// The remedies that are no command of kafsck's, or that take more than the damaged files.
const (
	RemedyNone             Remedy = "none"
	RemedyByHand           Remedy = "by-hand"
	RemedyAbortTransaction Remedy = "abort-transaction"
	RemedyRefill           Remedy = "refill" // from another replica
	RemedyRecoverCluster   Remedy = "recover-cluster"
)

// The remedies for what the files that were given cannot show. No start is known to be safe beside them.
const (
	RemedyVerifyNode    Remedy = "verify-node" // with server.properties
	RemedyVerifyCluster Remedy = "verify-cluster"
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
	RemedyTrim                   Remedy = "trim"
)

// Command is the kafsck command that carries the remedy out when it is given the
// damaged files alone, such as "repair --deep". It is "" where there is none.
func (r Remedy) Command() string {
	switch r {
	case RemedyNone, RemedyByHand, RemedyAbortTransaction, RemedyRefill, RemedyRecoverCluster, RemedyVerifyNode, RemedyVerifyCluster, "":
		return ""
	case RemedyRebuildIndex:
		return "rebuild"
	case RemedyTrim:
		return "trim"
	case RemedyMendRecords:
		return "repair --deep"
	}
	return "repair"
}

// prescribe gives a finding its row's remedy and fix, unless its check chose others.
func (f *Finding) prescribe(row row, arguments string) {
	switch s := f.fault.Segment; {
	case f.Remedy != "":
	case f.Severity == Note && row.remedy.Command() != "":
		f.Remedy = RemedyNone
	case row.remedy == RemedyRebuildIndex && s != nil && s.Leftover != "":
		f.Remedy = RemedySettleLeftovers // only a repair puts a .swap in place
	default:
		f.Remedy = row.remedy
	}
	switch {
	case f.Fix != "":
	case f.Remedy.Command() != "":
		f.Fix = "kafsck " + f.Remedy.Command() + " " + arguments
	case row.advice != "":
		f.Fix = row.advice
	default:
		f.Fix = "Nothing is needed."
	}
}

// nodeArguments follow a folder in a fix, so that the command sees the rest of the node as this run did.
func nodeArguments(d *broker.Dir, configPath string) (arguments string) {
	for _, other := range d.Node.Dirs {
		switch log := other.Metadata(); {
		case other.Path == d.Path:
		case other.Whole:
			arguments += " " + text.QuotePath(other.Path)
		case log != nil:
			arguments += " " + text.QuotePath(log.Path)
		}
	}
	if configPath != "" {
		arguments += " --config " + text.QuotePath(configPath)
	}
	return arguments
}
