package state

// quorum-state is one line of JSON. The broker ignores whatever follows the object.

import (
	"encoding/json"
	"strconv"
	"strings"
)

// QuorumState is what a KRaft node remembers of the last election.
type QuorumState struct {
	LeaderID         int32 // -1 if none
	LeaderEpoch      int32
	VotedID          int32   // -1 if none
	VotedDirectoryID string  // with a dynamic quorum
	Voters           []int32 // with a static quorum
}

// ParseQuorumState reads a quorum-state.
func ParseQuorumState(data []byte) (QuorumState, error) {
	const expected = "a JSON object, all on the first line"
	if len(data) == 0 {
		return QuorumState{}, errorAt(1, "the file is empty; the broker expects %s", expected)
	}
	if err := checkReadAhead(data); err != nil {
		return QuorumState{}, err
	}
	line, _ := cutLine(string(data))
	var object jsonObject
	if json.NewDecoder(strings.NewReader(line)).Decode(&object) != nil || object == nil {
		return QuorumState{}, malformed(1, line, expected)
	}
	r := quorumReader{object: object}
	if state := r.read(); r.err == nil {
		return state, nil
	}
	return QuorumState{}, r.err
}

type jsonObject map[string]json.RawMessage

// quorumReader keeps its first error.
type quorumReader struct {
	object jsonObject
	err    error
}

func (r *quorumReader) read() QuorumState {
	static := r.version() == 0
	state := QuorumState{
		LeaderID:    r.int32(r.object, "leaderId"),
		LeaderEpoch: r.int32(r.object, "leaderEpoch"),
		VotedID:     r.int32(r.object, "votedId"),
	}
	// The other version's fields are optional, but must be well formed too.
	if static || r.object["clusterId"] != nil {
		r.decode(r.object, "clusterId", new(string), "a string")
	}
	if static || r.object["appliedOffset"] != nil {
		r.decode(r.object, "appliedOffset", new(int64), "a whole number")
	}
	if static || r.object["currentVoters"] != nil {
		state.Voters = r.voters(static)
	}
	if !static || r.object["votedDirectoryId"] != nil {
		state.VotedDirectoryID = r.id("votedDirectoryId")
	}
	return state
}

func (r *quorumReader) version() int {
	raw := r.object["data_version"]
	version, _ := strconv.ParseFloat(string(raw), 64) // the broker takes any other type for 0
	if raw == nil || version <= -1 || version >= 2 {
		r.reject(r.object, "data_version", "0 or 1")
	}
	return int(version)
}

func (r *quorumReader) voters(static bool) []int32 {
	var voters []jsonObject
	r.decode(r.object, "currentVoters", &voters, "a list of voters")
	if !static && len(voters) > 0 {
		r.reject(r.object, "currentVoters", "no voters in data_version 1")
	}
	var ids []int32
	for _, voter := range voters {
		ids = append(ids, r.int32(voter, "voterId"))
	}
	return ids
}

func (r *quorumReader) id(field string) string {
	var text string
	r.decode(r.object, field, &text, expectedID)
	id, ok := parseID(text)
	if !ok {
		r.reject(r.object, field, expectedID)
	}
	return id
}

func (r *quorumReader) int32(object jsonObject, field string) int32 {
	var n int32
	r.decode(object, field, &n, "a whole number of 32 bits")
	return n
}

func (r *quorumReader) decode(object jsonObject, field string, into any, expected string) {
	if raw := object[field]; string(raw) == "null" || json.Unmarshal(raw, into) != nil {
		r.reject(object, field, expected)
	}
}

func (r *quorumReader) reject(object jsonObject, field, expected string) {
	if r.err != nil {
		return
	}
	found := "missing"
	if raw := object[field]; raw != nil {
		found = quote(string(raw))
	}
	r.err = errorAt(1, "%s is %s; the broker expects %s", field, found, expected)
}
