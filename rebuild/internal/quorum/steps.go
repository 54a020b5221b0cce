package quorum

import "fmt"

// stepsAfterStart lists what the operator still has to do once the cluster runs.
func stepsAfterStart(m *members, q *newQuorum, said *remarks) []string {
	steps := []string{
		"Wait until every partition's ISR is whole again (kafka-topics.sh --describe --under-replicated-partitions) before any node stops.",
		"Restart clients that keep failing: they may remember the old cluster.",
	}
	if len(m.lost) > 0 {
		grow := "add each new controller to " + votersKey + " on every node"
		if q.dynamic {
			grow = "add each new controller with kafka-metadata-quorum.sh add-controller"
		}
		steps = append(steps,
			fmt.Sprintf("Keep the old disks of %s from coming back: they could form a second quorum, and their records would be truncated. "+
				"Empty and format them before they start again.", nodesNamed(m.lost)),
			"Restore replication: add brokers, give each partition its replicas back with kafka-reassign-partitions.sh, and "+grow+".")
	}
	if said.endedReassignment {
		steps = append(steps, "Submit the reassignments that were ended again.")
	}
	if said.addedTopics {
		steps = append(steps, "Restore settings: give the rebuilt topics their retention, cleanup.policy and min.insync.replicas with kafka-configs.sh. "+
			"Until then they delete nothing. Add lost ACLs, quotas and SCRAM users again.")
	}
	if said.assumedRelease != "" {
		steps = append(steps, "If your Kafka is later than "+said.assumedRelease+", raise its features again with kafka-features.sh upgrade --release-version.")
	}
	if said.forbadeUnclean {
		steps = append(steps, "Restore settings: once the ISRs are whole, set "+uncleanElectionKey+" back on the topics named above.")
	}
	return steps
}
