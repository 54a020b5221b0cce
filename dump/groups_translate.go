package dump

import (
	"io"

	"kafsck/dump/internal/groups"
)

// Translation is where groups stand in a new topic that holds the saved records of an old one.
type Translation struct {
	Topic   string // the old one
	Offsets []GroupOffset
	// Unsaved are the commits for partitions that were not saved, or for another topic of that name.
	Unsaved []GroupOffset
}

// TranslateOffsets reads a JSON dump of one topic. A topic that is filled from it numbers each
// partition's records from 0, so a group's new offset is the count of saved records below its old one.
// A dump that was cut off, or that holds two topics or a partition twice, is an error.
func TranslateOffsets(offsets []GroupOffset, dumped io.Reader) (*Translation, error) {
	saved, err := groups.ReadSaved(dumped)
	if err != nil {
		return nil, err
	}
	t := &Translation{Topic: saved.Topic}
	for _, o := range offsets {
		switch records := saved.Partitions[o.Partition]; {
		case o.Topic != saved.Topic:
		case records == nil || !o.isFor(saved.TopicID):
			t.Unsaved = append(t.Unsaved, o)
		default:
			if o.Offset >= 0 {
				o.Offset = records.CountBelow(o.Offset)
			}
			o.LeaderEpoch, o.LogStartOffset, o.LogEndOffset, o.topicID = -1, 0, records.Count(), ""
			t.Offsets = append(t.Offsets, o)
		}
	}
	return t, nil
}
