package report

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"kafsck/format/kraft"
	"kafsck/format/text"
)

const hiddenValue = "(hidden)"

func inOrder[K cmp.Ordered, V any](all map[K]V) []V {
	values := make([]V, 0, len(all))
	for _, key := range slices.Sorted(maps.Keys(all)) {
		values = append(values, all[key])
	}
	return values
}

func topicRows(m *Metadata, add addRow) {
	for t := range m.Image.Topics.All() {
		if !m.showsTopic(t.Name) {
			continue
		}
		owner, configs, pairs := kraft.Resource{Type: kraft.TopicResource, Name: t.Name}, map[string]string{}, map[string]string{}
		for name, value := range m.Image.Configs[owner] {
			if owner.IsSecret(name) && !m.Secrets {
				value = hiddenValue
			}
			configs[name], pairs[name] = value, name+"="+value
		}
		add(struct {
			Type       string            `json:"type"`
			Topic      string            `json:"topic"`
			TopicID    kraft.UUID        `json:"topicId"`
			Partitions int               `json:"partitions"`
			Configs    map[string]string `json:"configs"`
		}{"topic", t.Name, t.ID, t.Len(), configs}, t.Name, t.ID.String(), text.Number(t.Len()), strings.Join(inOrder(pairs), " "))
	}
}

type partitionStateJSON struct {
	Type           string       `json:"type"`
	Topic          string       `json:"topic"`
	Partition      int32        `json:"partition"`
	Leader         int32        `json:"leader"`
	LeaderEpoch    int32        `json:"leaderEpoch"`
	PartitionEpoch int32        `json:"partitionEpoch"`
	Replicas       []int32      `json:"replicas"`
	ISR            []int32      `json:"isr"`
	ELR            []int32      `json:"elr,omitempty"`
	LastKnownELR   []int32      `json:"lastKnownElr,omitempty"`
	Adding         []int32      `json:"addingReplicas,omitempty"`
	Removing       []int32      `json:"removingReplicas,omitempty"`
	Directories    []kraft.UUID `json:"directories,omitempty"`
}

func partitionRows(m *Metadata, add addRow) {
	for t := range m.Image.Topics.All() {
		if !m.showsTopic(t.Name) {
			continue
		}
		for p := range t.Partitions() {
			moving := ""
			if len(p.AddingReplicas)+len(p.RemovingReplicas) > 0 {
				moving = fmt.Sprintf("adding [%s], removing [%s]", idList(p.AddingReplicas), idList(p.RemovingReplicas))
			}
			add(partitionStateJSON{
				"partitionState", t.Name, p.Number, p.Leader, p.LeaderEpoch, p.PartitionEpoch, orEmpty(p.Replicas), orEmpty(p.ISR),
				p.ELR, p.LastKnownELR, p.AddingReplicas, p.RemovingReplicas, p.Directories,
			}, fmt.Sprint(t.Name, "-", p.Number), orDash(p.Leader), orDash(p.LeaderEpoch), idList(p.Replicas), idList(p.ISR), idList(p.ELR), moving)
		}
	}
}

// nodeJSON is embedded in the objects for brokers, controllers and voters.
type nodeJSON struct {
	Type      string   `json:"type"`
	NodeID    int32    `json:"nodeId"`
	Listeners []string `json:"listeners"`
}

func newNodeJSON(kind string, id int32, endpoints []kraft.Endpoint) nodeJSON {
	n := nodeJSON{kind, id, []string{}}
	for _, e := range endpoints {
		n.Listeners = append(n.Listeners, e.Name+"://"+e.Address())
	}
	return n
}

func (n nodeJSON) cells(between ...string) []string {
	return slices.Concat([]string{orDash(n.NodeID)}, between, []string{strings.Join(n.Listeners, ",")})
}

func brokerRows(m *Metadata, add addRow) {
	for _, b := range inOrder(m.Image.Brokers) {
		node, state, rack := newNodeJSON("broker", b.ID, b.Endpoints), "live", *cmp.Or(b.Rack, new(""))
		if b.Fenced {
			state = "fenced"
		} else if b.InControlledShutdown {
			state = "stopping"
		}
		add(struct {
			nodeJSON
			Epoch       int64        `json:"epoch"`
			Fenced      bool         `json:"fenced"`
			Stopping    bool         `json:"inControlledShutdown"`
			Rack        string       `json:"rack,omitempty"`
			Directories []kraft.UUID `json:"directories,omitempty"`
		}{node, b.Epoch, b.Fenced, b.InControlledShutdown, rack, b.LogDirs}, node.cells(orDash(b.Epoch), state, rack)...)
	}
}

func controllerRows(m *Metadata, add addRow) {
	for _, c := range inOrder(m.Image.Controllers) {
		node := newNodeJSON("controller", c.ID, c.Endpoints)
		add(node, node.cells()...)
	}
}

func voterRows(m *Metadata, add addRow) {
	voters := slices.Clone(m.Image.Voters)
	if len(voters) == 0 {
		for _, id := range m.LastVoters {
			voters = append(voters, kraft.Voter{ID: id, Endpoints: m.Image.Controllers[id].Endpoints})
		}
	}
	slices.SortStableFunc(voters, func(a, b kraft.Voter) int { return cmp.Compare(a.ID, b.ID) })
	for _, v := range voters {
		node, directory := newNodeJSON("voter", v.ID, v.Endpoints), ""
		if v.DirectoryID != (kraft.UUID{}) {
			directory = v.DirectoryID.String()
		}
		add(struct {
			nodeJSON
			DirectoryID string `json:"directoryId,omitempty"`
		}{node, directory}, node.cells(directory)...)
	}
}

func featureRows(m *Metadata, add addRow) {
	levels := maps.Clone(m.Image.Features)
	if m.Image.KRaftVersion > 0 {
		levels["kraft.version"] = m.Image.KRaftVersion
	}
	for _, name := range slices.Sorted(maps.Keys(levels)) {
		add(struct {
			Type  string `json:"type"`
			Name  string `json:"name"`
			Level int16  `json:"level"`
		}{"feature", name, levels[name]}, name, fmt.Sprint(levels[name]))
	}
}

func configRows(m *Metadata, add addRow) {
	for _, owner := range m.Image.Resources() {
		if len(m.Topics) > 0 && (owner.Type != kraft.TopicResource || !m.showsTopic(owner.Name)) {
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(m.Image.Configs[owner])) {
			value, hidden := new(m.Image.Configs[owner][name]), owner.IsSecret(name) && !m.Secrets
			if hidden {
				value = nil
			}
			add(struct {
				Type         string  `json:"type"`
				ResourceType string  `json:"resourceType"`
				ResourceName string  `json:"resourceName"`
				Name         string  `json:"name"`
				Value        *string `json:"value,omitempty"`
				Hidden       bool    `json:"hidden,omitempty"`
			}{"config", owner.TypeName(), owner.Name, name, value, hidden}, owner.TypeName(), cmp.Or(owner.Name, "(default)"), name, *cmp.Or(value, new(hiddenValue)))
		}
	}
}

func aclRows(m *Metadata, add addRow) {
	acls := slices.SortedFunc(maps.Values(m.Image.ACLs), func(a, b kraft.ACL) int {
		return cmp.Or(cmp.Compare(a.Principal, b.Principal), cmp.Compare(a.ResourceType, b.ResourceType),
			cmp.Compare(a.ResourceName, b.ResourceName), cmp.Compare(a.Operation, b.Operation), slices.Compare(a.ID[:], b.ID[:]))
	})
	for _, a := range acls {
		if len(m.Topics) > 0 && !slices.ContainsFunc(m.Topics, a.CoversTopic) {
			continue
		}
		resource, pattern, operation, permission := a.Names()
		add(struct {
			Type         string     `json:"type"`
			ID           kraft.UUID `json:"id"`
			Principal    string     `json:"principal"`
			Host         string     `json:"host"`
			Permission   string     `json:"permissionType"`
			Operation    string     `json:"operation"`
			ResourceType string     `json:"resourceType"`
			PatternType  string     `json:"patternType"`
			ResourceName string     `json:"resourceName"`
		}{"acl", a.ID, a.Principal, a.Host, permission, operation, resource, pattern, a.ResourceName},
			a.Principal, a.Host, permission, operation, resource, pattern, a.ResourceName)
	}
}

func quotaRows(m *Metadata, add addRow) {
	for _, q := range inOrder(m.Image.Quotas) {
		entity, words := map[string]*string{}, []string{}
		for _, part := range q.Entity {
			entity[part.Type], words = part.Name, append(words, part.Type+"="+*cmp.Or(part.Name, new("(default)")))
		}
		value := &q.Value
		if math.IsNaN(q.Value) || math.IsInf(q.Value, 0) { // JSON has no such numbers
			value = nil
		}
		add(struct {
			Type   string             `json:"type"`
			Entity map[string]*string `json:"entity"`
			Key    string             `json:"key"`
			Value  *float64           `json:"value"`
		}{"quota", entity, q.Key, value}, strings.Join(words, ","), q.Key, strconv.FormatFloat(q.Value, 'f', -1, 64))
	}
}

func userRows(m *Metadata, add addRow) {
	for _, c := range inOrder(m.Image.Credentials) {
		spell := base64.StdEncoding.EncodeToString
		secret := fmt.Sprintf("salt=%s,stored_key=%s,server_key=%s", spell(c.Salt), spell(c.StoredKey), spell(c.ServerKey))
		if !m.Secrets {
			secret, c.Salt, c.StoredKey, c.ServerKey = hiddenValue, nil, nil, nil
		}
		add(struct {
			Type       string `json:"type"`
			Name       string `json:"name"`
			Mechanism  string `json:"mechanism"`
			Iterations int32  `json:"iterations"`
			Salt       []byte `json:"salt,omitempty"`
			StoredKey  []byte `json:"storedKey,omitempty"`
			ServerKey  []byte `json:"serverKey,omitempty"`
		}{"scramUser", c.Name, c.MechanismName(), c.Iterations, c.Salt, c.StoredKey, c.ServerKey}, c.Name, c.MechanismName(), fmt.Sprint(c.Iterations), secret)
	}
}

func tokenRows(m *Metadata, add addRow) {
	for _, t := range inOrder(m.Image.Tokens) {
		add(struct {
			Type       string   `json:"type"`
			TokenID    string   `json:"tokenId"`
			Owner      string   `json:"owner"`
			Renewers   []string `json:"renewers"`
			Expiration int64    `json:"expirationTimestamp"`
		}{"delegationToken", t.TokenID, t.Owner, orEmpty(t.Renewers), t.ExpirationTimestamp}, t.TokenID, t.Owner, text.Time(t.ExpirationTimestamp))
	}
}
