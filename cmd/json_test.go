package cmd

import (
	"kafsck/rebuild"
	"kafsck/verify"
)

// These are the JSON objects as a script reads them.

type findingJSON struct {
	Code                     verify.Code
	Severity                 verify.Severity
	Path, Topic              string
	Partition                *int32
	Message, Fix             string
	Broker, BrokerAfterCrash string
	Loss, LossAfterCrash     *verify.Loss
	*verify.BadBytes
}

type stepJSON struct {
	Action        rebuild.Action
	Path, Message string
	Notes         []string
	Taken         bool
	Needs         []rebuild.Risk
	Unresolved    []rebuild.Transaction
	Loss          *rebuild.Loss
	DiskBytes     int64
}

type groupOffsetJSON struct {
	Group, Topic, Path      string
	Partition, LeaderEpoch  int32
	Offset, CommitTimestamp int64
	LogEndOffset, Lag       *int64
}
