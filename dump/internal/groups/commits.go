package groups

import (
	"iter"
	"slices"
	"strings"

	"kafsck/format/batch"
	"kafsck/format/schema"
)

// keyTypeSize is the size of the type that begins a key.
const keyTypeSize = 2

// Commits holds the latest commit of each group for each partition.
type Commits struct {
	slots map[string]*slot                 // by key, less its type: the two types of commit overwrite each other
	open  map[int64]map[*slot]storedCommit // by producer, until its transaction ends

	record schema.Record
}

// storedCommit is a commit's value as it is stored. Most are overwritten, so only the last is taken apart.
type storedCommit struct {
	at    int64  // the record's own offset, or -1
	value []byte // empty for a tombstone
}

type slot struct {
	storedCommit
	unknown bool // a later commit is of a version that is not described
}

func newCommits() Commits {
	return Commits{slots: map[string]*slot{}, open: map[int64]map[*slot]storedCommit{}}
}

func (c *Commits) apply(b batch.Batch, record *batch.Record) error {
	switch schema.Offsets.TypeOf(record.Key, nil) {
	case "OffsetCommitKey", "LegacyOffsetCommitKey", "":
	default: // about members and assignments; deleting a group writes a tombstone for each of its offsets
		return nil
	}
	if err := c.record.Decode(schema.Offsets, record.Key, record.Value); err != nil || c.record.Type() == "" {
		return err
	}
	switch s := c.slot(record.Key[keyTypeSize:]); {
	case c.record.Unknown():
		s.unknown = true
	case b.Transactional() && record.Value != nil:
		if c.open[b.ProducerID()] == nil {
			c.open[b.ProducerID()] = map[*slot]storedCommit{}
		}
		c.open[b.ProducerID()][s] = storedCommit{record.Offset, slices.Clone(record.Value)}
	default:
		*s = slot{storedCommit: storedCommit{record.Offset, append(s.value[:0], record.Value...)}}
	}
	return nil
}

func (c *Commits) slot(key []byte) *slot {
	s := c.slots[string(key)]
	if s == nil {
		s = &slot{storedCommit: storedCommit{at: -1}}
		c.slots[string(key)] = s
	}
	return s
}

// endTransaction lets a commit count from where it stands in the log, not from
// its marker, so that the outcome is the same before and after compaction.
func (c *Commits) endTransaction(producer int64, commit bool) {
	for s, held := range c.open[producer] {
		if commit && held.at > s.at {
			s.storedCommit = held
		}
	}
	delete(c.open, producer)
}

// Entry is what the log says of one group and one partition.
type Entry struct {
	Group, Topic string
	Partition    int32
	// Pending counts later commits whose transaction is open. Unknown is a later one that is too new to read.
	Pending int
	Unknown bool

	// Committed says that the rest is set.
	Committed         bool
	Offset, Timestamp int64
	LeaderEpoch       int32  // -1 if none
	TopicID           string // empty if none
}

// Len is the number of entries.
func (c *Commits) Len() int { return len(c.slots) }

// Entries yields them in no particular order. Equal names share their memory.
func (c *Commits) Entries() iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		pending, names := c.countPending(), names{}
		key := []byte{0, 1} // the newer type, whose versions include the older type's only one
		for rest, s := range c.slots {
			key = append(key[:keyTypeSize], rest...)
			e := c.entry(key, s, names)
			if e.Pending = pending[s]; !yield(e) {
				return
			}
		}
	}
}

func (c *Commits) countPending() map[*slot]int {
	pending := map[*slot]int{}
	for _, transaction := range c.open {
		for s, held := range transaction {
			if held.at > s.at {
				pending[s]++
			}
		}
	}
	return pending
}

func (c *Commits) entry(storedKey []byte, s *slot, names names) Entry {
	e := Entry{Unknown: s.unknown, Committed: len(s.value) > 0, LeaderEpoch: -1}
	var storedValue []byte
	if e.Committed {
		storedValue = s.value
	}
	_ = c.record.Decode(schema.Offsets, storedKey, storedValue) // it was decoded once before it was stored
	key, value := c.record.Key(), c.record.Value()
	e.Group, e.Topic, e.Partition = names.share(key.Field("group").Text()), names.share(key.Field("topic").Text()), int32(key.Field("partition").Int())
	if !e.Committed {
		return e
	}
	e.Offset, e.Timestamp = value.Field("offset").Int(), value.Field("commitTimestamp").Int()
	if epoch := value.Field("leaderEpoch"); !epoch.IsNull() {
		e.LeaderEpoch = int32(epoch.Int())
	}
	if id := value.Field("topicId").Text(); strings.Trim(id, "A") != "" { // the zero id means none
		e.TopicID = names.share(id)
	}
	return e
}

type names map[string]string

func (n names) share(name string) string {
	if shared, known := n[name]; known {
		return shared
	}
	n[name] = name
	return name
}
