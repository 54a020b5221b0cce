package kraft

import (
	"bytes"
	"encoding/base64"
	"fmt"
)

// UUID is the id of a topic, a log directory or an ACL.
type UUID [16]byte

// ParseUUID reads an id in Kafka's spelling: 22 characters of URL-safe base64.
func ParseUUID(text string) (UUID, error) {
	raw, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || len(raw) != len(UUID{}) {
		return UUID{}, fmt.Errorf("%q is not an id of Kafka's", text)
	}
	return UUID(raw), nil
}

// String spells the id as Kafka does.
func (id UUID) String() string { return base64.RawURLEncoding.EncodeToString(id[:]) }

// MarshalText implements [encoding.TextMarshaler].
func (id UUID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (id *UUID) UnmarshalText(text []byte) (err error) {
	*id, err = ParseUUID(string(text))
	return err
}

func compareUUIDs(a, b UUID) int { return bytes.Compare(a[:], b[:]) }
