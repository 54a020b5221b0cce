package kraft

import (
	"fmt"
	"slices"
	"strings"

	"kafsck/format/schema"
)

// change applies one record. Its error says what the record contradicts.
type change func(*Image, schema.Value) error

var changes = map[string]change{
	"TopicRecord":       addTopic,
	"RemoveTopicRecord": removeTopic,
	"ClearElrRecord":    clearELR,

	"RegisterBrokerRecord":           always(setBroker),
	"UnregisterBrokerRecord":         unregisterBroker,
	"BrokerRegistrationChangeRecord": changeBroker,
	"FenceBrokerRecord":              setFenced(true),
	"UnfenceBrokerRecord":            setFenced(false),
	"RegisterControllerRecord":       always(setController),
	"UnregisterControllerRecord":     always(func(m *Image, c Controller) { delete(m.Controllers, c.ID) }),

	"FeatureLevelRecord":     always(setFeature),
	"ConfigRecord":           always(setConfig),
	"ClientQuotaRecord":      always(setQuota),
	"ProducerIdsRecord":      always(func(m *Image, r producerIDsRecord) { m.NextProducerID = r.NextProducerID }),
	"ZkMigrationStateRecord": always(func(m *Image, r migrationRecord) { m.ZkMigrationState = r.ZkMigrationState }),

	"AccessControlEntryRecord":        always(func(m *Image, a ACL) { m.ACLs[a.ID] = a }),
	"RemoveAccessControlEntryRecord":  removeACL,
	"UserScramCredentialRecord":       always(func(m *Image, c Credential) { m.Credentials[c.identity()] = c }),
	"RemoveUserScramCredentialRecord": always(func(m *Image, c Credential) { delete(m.Credentials, c.identity()) }),
	"DelegationTokenRecord":           always(func(m *Image, t DelegationToken) { m.Tokens[t.TokenID] = t }),
	"RemoveDelegationTokenRecord":     always(func(m *Image, t DelegationToken) { delete(m.Tokens, t.TokenID) }),
}

// The records whose fields no type of the image has.
type (
	featureRecord struct {
		Name         string
		FeatureLevel int16
	}
	configRecord struct {
		Owner string `schema:"resourceName"`
		Type  int8   `schema:"resourceType"`
		Name  string
		Value *string
	}
	quotaRecord struct {
		Quota
		Remove bool
	}
	producerIDsRecord struct {
		BrokerID                    int32
		BrokerEpoch, NextProducerID int64
	}
	migrationRecord struct{ ZkMigrationState int8 }
)

// always makes a change that contradicts nothing.
func always[Record any](apply func(*Image, Record)) change {
	return func(m *Image, v schema.Value) error {
		var record Record
		v.Store(&record)
		apply(m, record)
		return nil
	}
}

func setFeature(m *Image, r featureRecord) {
	if m.Features[r.Name] = r.FeatureLevel; r.FeatureLevel == 0 {
		delete(m.Features, r.Name)
	}
}

func setConfig(m *Image, r configRecord) {
	owner := Resource{r.Type, r.Owner}
	if r.Value != nil {
		m.SetConfig(owner, r.Name, *r.Value)
	} else if delete(m.Configs[owner], r.Name); len(m.Configs[owner]) == 0 {
		delete(m.Configs, owner)
	}
}

func setQuota(m *Image, r quotaRecord) {
	slices.SortStableFunc(r.Entity, func(a, b QuotaEntity) int { return strings.Compare(a.Type, b.Type) })
	if m.Quotas[r.identity()] = r.Quota; r.Remove {
		delete(m.Quotas, r.identity())
	}
}

func removeACL(m *Image, v schema.Value) error {
	id := UUID(v.Field("id").UUID())
	if _, exists := m.ACLs[id]; !exists {
		return fmt.Errorf("there is no ACL with id %s", id)
	}
	delete(m.ACLs, id)
	return nil
}

// setBroker and setController sort the lists, as Kafka's snapshots have them in any order.
func setBroker(m *Image, b Broker) {
	sortByName(b.Endpoints, b.Features)
	slices.SortFunc(b.LogDirs, compareUUIDs)
	slices.SortFunc(b.CordonedLogDirs, compareUUIDs)
	m.Brokers[b.ID] = b
}

func setController(m *Image, c Controller) {
	sortByName(c.Endpoints, c.Features)
	m.Controllers[c.ID] = c
}

func sortByName(endpoints []Endpoint, features []SupportedFeature) {
	slices.SortStableFunc(endpoints, func(a, b Endpoint) int { return strings.Compare(a.Name, b.Name) })
	slices.SortStableFunc(features, func(a, b SupportedFeature) int { return strings.Compare(a.Name, b.Name) })
}

// registered returns a broker's registration, which must have the epoch that a record names.
func registered(m *Image, id, epoch schema.Value) (Broker, error) {
	b, exists := m.Brokers[int32(id.Int())]
	switch {
	case !exists:
		return b, fmt.Errorf("broker %d is not registered", id.Int())
	case b.Epoch != epoch.Int():
		return b, fmt.Errorf("it names epoch %d of broker %d, which is registered with epoch %d", epoch.Int(), b.ID, b.Epoch)
	}
	return b, nil
}

func unregisterBroker(m *Image, v schema.Value) error {
	b, err := registered(m, v.Field("brokerId"), v.Field("brokerEpoch"))
	if err == nil {
		delete(m.Brokers, b.ID)
	}
	return err
}

func setFenced(fenced bool) change {
	return func(m *Image, v schema.Value) error {
		b, err := registered(m, v.Field("id"), v.Field("epoch"))
		if err == nil {
			b.Fenced = fenced
			m.Brokers[b.ID] = b
		}
		return err
	}
}

func changeBroker(m *Image, v schema.Value) error {
	b, err := registered(m, v.Field("brokerId"), v.Field("brokerEpoch"))
	if err != nil {
		return err
	}
	if fenced := v.Field("fenced").Int(); fenced != 0 { // 1 fences, and -1 unfences
		b.Fenced = fenced > 0
	}
	b.InControlledShutdown = b.InControlledShutdown || v.Field("inControlledShutdown").Int() > 0
	var online []UUID
	if v.Field("logDirs").Store(&online); len(online) > 0 {
		b.LogDirs = online
	}
	v.Field("cordonedLogDirs").Store(&b.CordonedLogDirs)
	setBroker(m, b)
	return nil
}
