package kraft

import (
	"cmp"
	"strconv"
	"strings"
)

// Kafka's names for the numbers in its records.
var (
	configResourceNames = map[int8]string{2: "TOPIC", 4: "BROKER", 8: "BROKER_LOGGER", 16: "CLIENT_METRICS", 32: "GROUP"}
	aclResourceNames    = map[int8]string{2: "TOPIC", 3: "GROUP", 4: "CLUSTER", 5: "TRANSACTIONAL_ID", 6: "DELEGATION_TOKEN", 7: "USER"}
	patternNames        = map[int8]string{3: "LITERAL", 4: "PREFIXED"}
	permissionNames     = map[int8]string{2: "DENY", 3: "ALLOW"}
	mechanismNames      = map[int8]string{1: "SCRAM-SHA-256", 2: "SCRAM-SHA-512"}
	operationNames      = map[int8]string{
		2: "ALL", 3: "READ", 4: "WRITE", 5: "CREATE", 6: "DELETE", 7: "ALTER", 8: "DESCRIBE", 9: "CLUSTER_ACTION", 10: "DESCRIBE_CONFIGS",
		11: "ALTER_CONFIGS", 12: "IDEMPOTENT_WRITE", 13: "CREATE_TOKENS", 14: "DESCRIBE_TOKENS", 15: "TWO_PHASE_COMMIT",
	}
)

func nameOf(names map[int8]string, number int8) string {
	return cmp.Or(names[number], strconv.Itoa(int(number)))
}

// TypeName is as in "TOPIC". Here and for an ACL or a Credential, a number without a name stands for itself.
func (r Resource) TypeName() string { return nameOf(configResourceNames, r.Type) }

// MechanismName is as in "SCRAM-SHA-256".
func (c Credential) MechanismName() string { return nameOf(mechanismNames, c.Mechanism) }

// Names gives the entry's numbers as in "TOPIC", "LITERAL", "READ" and "ALLOW".
func (a ACL) Names() (resourceType, patternType, operation, permissionType string) {
	return nameOf(aclResourceNames, a.ResourceType), nameOf(patternNames, a.PatternType),
		nameOf(operationNames, a.Operation), nameOf(permissionNames, a.PermissionType)
}

// CoversTopic reports whether the entry's pattern matches a topic.
func (a ACL) CoversTopic(topic string) bool {
	resourceType, patternType, _, _ := a.Names()
	if patternType == "PREFIXED" {
		return resourceType == "TOPIC" && strings.HasPrefix(topic, a.ResourceName)
	}
	return resourceType == "TOPIC" && (a.ResourceName == topic || a.ResourceName == "*")
}

// Address is HOST:PORT.
func (e Endpoint) Address() string {
	if strings.Contains(e.Host, ":") { // package net would do this, but links a resolver
		return "[" + e.Host + "]:" + strconv.Itoa(e.Port)
	}
	return e.Host + ":" + strconv.Itoa(e.Port)
}
