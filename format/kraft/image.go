package kraft

import (
	"fmt"
	"strings"
)

// Image is the state that a cluster's metadata records build.
type Image struct {
	// Features holds the levels above 0, such as that of [MetadataVersion].
	Features map[string]int16
	// KRaftVersion is 0 for a static quorum, whose voters only server.properties names.
	KRaftVersion int16
	Voters       []Voter

	Brokers     map[int32]Broker
	Controllers map[int32]Controller
	Topics      Topics
	Configs     map[Resource]map[string]string
	ACLs        map[UUID]ACL
	// Quotas and Credentials are keyed by what a later record replaces, in an order fit for people.
	Quotas      map[string]Quota
	Credentials map[string]Credential
	Tokens      map[string]DelegationToken
	// NextProducerID is the first that no broker was given.
	NextProducerID   int64
	ZkMigrationState int8
}

// NewImage returns the image of a cluster that has no metadata yet.
func NewImage() *Image {
	return &Image{
		Features: map[string]int16{}, Brokers: map[int32]Broker{}, Controllers: map[int32]Controller{},
		Topics:  Topics{byName: map[string]*TopicImage{}, byID: map[UUID]*TopicImage{}, directories: &directoryTable{}},
		Configs: map[Resource]map[string]string{}, ACLs: map[UUID]ACL{}, Quotas: map[string]Quota{},
		Credentials: map[string]Credential{}, Tokens: map[string]DelegationToken{},
	}
}

// The features that decide what a snapshot must hold.
const (
	MetadataVersion = "metadata.version"
	ELRVersion      = "eligible.leader.replicas.version"
)

// The levels of metadata.version from which records have more fields.
const (
	levelMigration   = 8  // 3.4-IV0
	levelDirectories = 17 // 3.7-IV2
	levelELR         = 23 // 4.0-IV1
	levelCordons     = 30 // 4.3-IV0
)

// AssignsDirectories reports whether partitions name the log directory of each replica.
func (m *Image) AssignsDirectories() bool { return m.Features[MetadataVersion] >= levelDirectories }

// SetConfig sets one dynamic setting.
func (m *Image) SetConfig(owner Resource, name, value string) {
	if m.Configs[owner] == nil {
		m.Configs[owner] = map[string]string{}
	}
	m.Configs[owner][name] = value
}

// Resource is what a dynamic setting belongs to. A broker's name is its id, or empty for the default of all.
type Resource struct {
	Type int8   `schema:"resourceType"`
	Name string `schema:"resourceName"`
}

// The types of Resource that bear on topics.
const (
	TopicResource  = 2
	BrokerResource = 4
)

// Endpoint is a listener's address. A voter's has no security protocol.
type Endpoint struct {
	Name, Host       string
	Port             int
	SecurityProtocol int16
}

// SupportedFeature is the range of a feature's levels that a node's release knows.
type SupportedFeature struct {
	Name string
	Min  int16 `schema:"minSupportedVersion"`
	Max  int16 `schema:"maxSupportedVersion"`
}

// Voter is a member of a dynamic quorum.
type Voter struct {
	ID            int32 `schema:"voterId"`
	DirectoryID   UUID  `schema:"voterDirectoryId"`
	Endpoints     []Endpoint
	KRaftVersions SupportedFeature `schema:"kRaftVersionFeature"`
}

// Broker is a broker's registration.
type Broker struct {
	ID                           int32 `schema:"brokerId"`
	Epoch                        int64 `schema:"brokerEpoch"`
	IncarnationID                UUID
	Endpoints                    []Endpoint
	Features                     []SupportedFeature
	Rack                         *string
	Fenced, InControlledShutdown bool
	IsMigratingZkBroker          bool
	LogDirs, CordonedLogDirs     []UUID
}

// Controller is a controller's registration, which Kafka keeps from 3.7 on.
type Controller struct {
	ID               int32 `schema:"controllerId"`
	IncarnationID    UUID
	ZkMigrationReady bool
	Endpoints        []Endpoint
	Features         []SupportedFeature
}

// ACL is an access control entry, with Kafka's numbers for its types and its operation.
type ACL struct {
	ID                            UUID
	ResourceName, Principal, Host string
	ResourceType, PatternType     int8
	Operation, PermissionType     int8
}

// Quota is one limit of a user, a client id, both, or an address.
type Quota struct {
	Entity []QuotaEntity
	Key    string
	Value  float64
}

// QuotaEntity is one part of whom a quota is for. A nil name means the default of its type.
type QuotaEntity struct {
	Type string  `schema:"entityType"`
	Name *string `schema:"entityName"`
}

// identity needs the entity's parts in order of type.
func (q Quota) identity() string {
	var id strings.Builder
	for _, part := range q.Entity {
		fmt.Fprintf(&id, "%q", part.Type)
		if part.Name != nil {
			fmt.Fprintf(&id, "=%q", *part.Name)
		}
		id.WriteByte(',')
	}
	return id.String() + " " + q.Key
}

// Credential is a SCRAM user's secret for one mechanism: 1 is SHA-256 and 2 is SHA-512.
type Credential struct {
	Name                       string
	Mechanism                  int8
	Salt, StoredKey, ServerKey []byte
	Iterations                 int32
}

func (c Credential) identity() string { return fmt.Sprintf("%s %d", c.Name, c.Mechanism) }

// DelegationToken describes a token. Its secret is derived from server.properties, and is not here.
type DelegationToken struct {
	TokenID, Owner, Requester                         string
	Renewers                                          []string
	IssueTimestamp, MaxTimestamp, ExpirationTimestamp int64
}
