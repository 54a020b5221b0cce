package cmd

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"kafsck/cmd/internal/flags"
	"kafsck/cmd/internal/report"
	"kafsck/format/broker"
	"kafsck/format/kraft"
	"kafsck/format/logdir"
	"kafsck/format/state"
	"kafsck/format/text"
	"kafsck/verify/cluster"
)

type metadataOptions struct {
	source
	format        string
	kinds, topics []string
	atOffset      *int64
	secrets       bool
}

func newMetadataCommand(a *app) *cobra.Command {
	var o metadataOptions
	cmd := &cobra.Command{
		Use:   "metadata PATH",
		Short: "Show the cluster as a node's metadata log leaves it",
		Long: `Replays one KRaft node's copy of the metadata: its newest snapshot and then its
log, with deletions applied and unfinished metadata transactions left out.

Text is a summary unless --kind or --topic selects something. JSON has every kind
unless they do. The copy may be behind the controllers'.`,
		Example: `  kafsck metadata /var/lib/kafka
  kafsck metadata /var/lib/kafka --topic orders
  kafsck metadata /var/lib/kafka --kind acls,users --at-offset 5200`,
		RunE: func(cmd *cobra.Command, paths []string) error { return runMetadata(a, cmd, &o, paths) },
	}
	set := cmd.Flags()
	set.StringVar(&o.config, "config", "", "the node's server.properties `FILE`, for its directories unless a PATH is given")
	set.StringArrayVar(&o.kinds, "kind", nil, "show this `LIST` in full: "+strings.Join(report.MetadataKinds(), ", "))
	flags.AddTopics(set, &o.topics, "show only what bears on these topics")
	set.Var(flags.Optional(flags.Decimal, &o.atOffset), "at-offset", "show the state just after the record at this metadata offset")
	set.BoolVar(&o.secrets, "show-secrets", false, "also show passwords, keys and SCRAM secrets")
	flags.AddFormat(cmd, &o.format)
	return cmd
}

func runMetadata(a *app, cmd *cobra.Command, o *metadataOptions, paths []string) (err error) {
	shown := report.Metadata{Secrets: o.secrets}
	if len(o.kinds) > 0 {
		if shown.Kinds, err = flags.Words(strings.Join(o.kinds, ","), report.MetadataKinds()); err != nil {
			return fmt.Errorf("--kind: %w", err)
		}
	}
	if len(paths) > 0 && cluster.IsInventory(a.files, paths[0]) {
		return fmt.Errorf("%s: is an inventory: give the node's log directory", paths[0])
	}
	dirs, err := o.resolve(a, cmd, paths)
	if err != nil {
		return err
	}
	if shown.Log, err = soleMetadataLog(dirs); err != nil {
		return err
	}
	view := replayMetadata(a, shown.Log, o.atOffset)
	if view == nil {
		return nil
	}
	shown.Image, shown.Provenance = view.Image(), view.Provenance()
	if shown.LastVoters == nil {
		shown.LastVoters = rememberedVoters(shown.Log)
	}
	for _, topic := range o.topics {
		if shown.Topics = append(shown.Topics, topic); shown.Image.Topics.Named(topic) == nil {
			a.Warn("this copy of the metadata has no topic %s", text.Quote(topic))
		}
	}
	shown.Damaged = a.foundDamage.Load()
	shown.Print(a.Console, o.format == flags.JSON)
	return nil
}

func soleMetadataLog(dirs []*logdir.Dir) (log *logdir.Partition, err error) {
	for _, d := range dirs {
		switch found := d.Metadata(); {
		case found != nil && log != nil:
			return nil, fmt.Errorf("%s and %s are two copies of the metadata: give one node, or compare them with 'kafsck cluster verify'", log.Path, found.Path)
		case found != nil:
			log = found
		}
	}
	if log != nil {
		return log, nil
	}
	if len(dirs) == 0 {
		return nil, errors.New("there is no metadata log")
	}
	return nil, fmt.Errorf("%s: has no %s-0. A KRaft node keeps it in metadata.log.dir, or else in its first log directory; under ZooKeeper there is none",
		dirs[0].Path, logdir.MetadataTopic)
}

// replayMetadata warns of what the view lacks. It returns nil where the files cannot give the offset that was asked for.
func replayMetadata(a *app, log *logdir.Partition, atOffset *int64) *kraft.View {
	last := int64(math.MaxInt64)
	if atOffset != nil {
		last = *atOffset
	}
	view, err := broker.ReplayMetadata(log, last)
	a.Fail(err)
	switch end := view.EndOffset(); {
	case atOffset != nil && end <= last:
		whole, _ := broker.ReplayMetadata(log, math.MaxInt64) // its errors are the same
		if a.damaged(); whole.EndOffset() > last {
			a.Warn("%s: offset %d lies before what its files still hold; the snapshot %s is as of a later one", log.Path, last, whole.Provenance().Snapshot)
		} else {
			a.Warn("%s: offset %d is out of range: this copy can be read up to offset %d", log.Path, last, whole.EndOffset()-1)
		}
		return nil
	case atOffset == nil && !view.Complete() && err == nil:
		a.damaged()
		a.Warn("%s: cannot be read from offset %d on, so later changes are missing. Next: kafsck verify %s", log.Path, end, text.QuotePath(log.Dir.Path))
	}
	for _, p := range view.Provenance().Faults {
		a.damaged()
		a.Warn("%s: %s; Kafka's own replay fails there", log.Path, p)
	}
	for _, p := range view.Provenance().Skipped {
		a.Warn("warning: %s: %s; what is shown may lack something", log.Path, p)
	}
	return view
}

// rememberedVoters names a static quorum once the log's last election has gone into a snapshot.
func rememberedVoters(log *logdir.Partition) []int32 {
	data, _ := logdir.ReadHead(log.Dir.FS, filepath.Join(log.Path, logdir.QuorumStateFile))
	quorum, _ := state.ParseQuorumState(data) // judging the file is verify's job
	return quorum.Voters
}
