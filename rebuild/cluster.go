package rebuild

import (
	"context"

	"kafsck/format/kraft"
	"kafsck/format/logdir"
	"kafsck/format/state"
	"kafsck/rebuild/internal/quorum"
	"kafsck/verify/cluster"
)

// The types of a cluster's recovery.
type (
	// ClusterOptions is what only the operator knows of a broken cluster.
	ClusterOptions = quorum.Options
	// ClusterConsent is a loss that a ClusterPlan may need consent for.
	ClusterConsent = quorum.Consent
	// ClusterPlan is a recovery, with what it does and loses.
	ClusterPlan = quorum.Plan
	// ClusterPlanFile is the part of a ClusterPlan that is stored.
	ClusterPlanFile = quorum.File
	// ClusterApplied is how one node's part of a plan ended.
	ClusterApplied = quorum.Applied
)

// ClusterConsents lists every ClusterConsent.
func ClusterConsents() []ClusterConsent {
	return []ClusterConsent{quorum.DataLoss, quorum.MetadataLoss, quorum.Damage}
}

// ClusterReleases lists the values of ClusterOptions.Release.
func ClusterReleases() []string { return quorum.Releases() }

// ParseVoter reads one of ClusterOptions.Voters: ID, ID@HOST:PORT or ID@LISTENER://HOST:PORT.
func ParseVoter(word string) (kraft.Voter, error) { return quorum.ParseVoter(word) }

// PlanCluster plans how to bring a stopped KRaft cluster back with every record
// that its nodes hold. It changes nothing, and its error is a refusal.
func PlanCluster(nodes []*cluster.Node, options ClusterOptions) (*ClusterPlan, error) {
	return quorum.Make(nodes, options)
}

// ReadClusterPlan reads a stored plan, and checks all of it.
func ReadClusterPlan(fsys logdir.FS, path string) (*ClusterPlanFile, error) {
	return quorum.ReadFile(fsys, path)
}

// IsClusterPlan reports whether a file begins as a plan does.
func IsClusterPlan(fsys logdir.FS, path string) bool { return quorum.IsFile(fsys, path) }

// ClusterApplyOptions are the options of ApplyClusterPlan, as for Repair.
type ClusterApplyOptions struct {
	Backup    string
	OnWarning func(message string)
	// Config is the node's server.properties, or nil. A plan that it contradicts is refused.
	Config *state.ServerProperties
}

// ApplyClusterPlan carries out one node's part on all its directories, with an undo
// file as for Repair. If it is stopped at any moment, the same call finishes the job.
func ApplyClusterPlan(ctx context.Context, plan *ClusterPlanFile, dirs []*logdir.Dir, options ClusterApplyOptions) (*ClusterApplied, error) {
	if err := quorum.CheckGuesses(plan, dirs, options.Config); err != nil {
		return nil, err
	}
	w := newWriter(ctx, dirs, nil)
	w.OnWarning = options.OnWarning
	applied, err := quorum.Apply(w, plan, dirs, options.Backup)
	return applied, exported(err)
}
