package verify

// What only all the nodes together show. Packages cluster and replica find them.
const (
	ElectionLosesRecords Code = "election-loses-records"
	ReplicasDiverge      Code = "replicas-diverge"
	ReplicasUnrelated    Code = "replicas-unrelated"
	ReplicaDamaged       Code = "replica-damaged"
	OffsetsLost          Code = "offsets-lost"
	ReplicaMissing       Code = "replica-missing"
	FolderUnassigned     Code = "folder-unassigned"
	NoQuorum             Code = "no-quorum"
	MetadataDiffers      Code = "metadata-differs"
	PlanIncomplete       Code = "plan-incomplete"
	NodeUnseen           Code = "node-unseen"
	NodeRunning          Code = "node-running"
)

var clusterCodes = map[Code]row{
	ElectionLosesRecords: {
		outcomes:  always(LosesData),
		remedy:    RemedyRecoverCluster,
		advice:    "Start no node. 'kafsck cluster plan' lets the best replica lead.",
		meaning:   "Kafka could elect a replica that lacks records",
		kafkaSays: "`Truncating to offset`",
	},
	ReplicasDiverge: {
		outcomes: always(LosesData),
		remedy:   RemedyByHand,
		advice:   "Find the records with 'kafsck diff', and save them with 'kafsck dump-log' before any start.",
		meaning:  "Replicas hold different records at one offset",
	},
	ReplicasUnrelated: {
		outcomes: always(Ignores),
		severity: Error,
		remedy:   RemedyByHand,
		advice:   "Compare two folders of one partition.",
		meaning:  "`diff` was given folders of different partitions",
	},
	ReplicaDamaged: {
		outcomes: always(LosesData),
		remedy:   RemedyRefill,
		advice:   "Copy the batches with 'kafsck repair --from'.",
		meaning:  "A replica has a hole that another can fill",
	},
	OffsetsLost: {
		outcomes: always(LosesData),
		remedy:   RemedyByHand,
		advice:   "Only a backup or the producers can bring these records back.",
		meaning:  "No replica holds some offsets",
	},
	ReplicaMissing: {
		outcomes: always(LosesData),
		remedy:   RemedyByHand,
		advice:   "Mount the disk that has the folder, or put the folder back.",
		meaning:  "A node lacks the folder of its replica",
	},
	FolderUnassigned: {
		outcomes: always(LosesData),
		remedy:   RemedyRecoverCluster,
		advice:   "Start no node if the records matter. 'kafsck cluster plan' adds the folders that the metadata lacks.",
		meaning:  "The metadata lacks a folder",
	},
	NoQuorum: {
		outcomes: always(RefusesStart),
		remedy:   RemedyRecoverCluster,
		advice:   "Bring the voters back. If they are gone for good, use 'kafsck cluster plan --lost-node'.",
		meaning:  "No majority of the voters can vote",
	},
	MetadataDiffers: {
		outcomes: always(LosesData),
		remedy:   RemedyRecoverCluster,
		advice:   "Start no node. 'kafsck cluster plan' gives every node the best metadata.",
		meaning:  "The metadata logs disagree",
	},
	PlanIncomplete: {
		outcomes: always(LosesData),
		remedy:   RemedyByHand,
		advice:   "Run 'kafsck cluster apply' on that node first.",
		meaning:  "A plan is not in place everywhere",
	},
	NodeUnseen: {
		severity: Warning,
		outcomes: always(Ignores),
		remedy:   RemedyByHand,
		advice:   "Give all its log directories, or its inventory from 'kafsck cluster collect'.",
		meaning:  "A node or a disk was not given",
	},
	NodeRunning: {
		severity: Warning,
		outcomes: always(Ignores),
		remedy:   RemedyByHand,
		advice:   "Stop the node, and collect it again.",
		meaning:  "A node was read while it ran",
	},
}
