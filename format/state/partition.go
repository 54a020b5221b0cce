package state

// partition.metadata is two lines. The broker ignores the words before the colons, and any later line.
//
//	version: 0
//	topic_id: 0Jq1TQ3vS5W8ZsCwkJrrgA

import (
	"regexp"
	"strings"
)

var labelSeparator = regexp.MustCompile(":[" + spaces + "]+")

// ParsePartitionMetadata returns the topic id in a partition.metadata.
func ParsePartitionMetadata(data []byte) (topicID string, err error) {
	if len(data) == 0 {
		return "", errorAt(1, "the file is empty; the broker expects 'version: 0'")
	}
	if err := checkReadAhead(data); err != nil {
		return "", err
	}
	first, rest := cutLine(string(data))
	if version, ok := parseInt(labelledValue(first)); !ok || version < 0 {
		// The mark is harmless on this line, so it must not get the blame.
		return "", malformed(1, strings.TrimPrefix(first, byteOrderMark), "'version: 0'")
	}
	second, _ := cutLine(rest)
	topicID, ok := parseID(labelledValue(second))
	switch {
	case rest == "":
		return "", errorAt(2, "the file ends; the broker expects 'topic_id: ' and %s", expectedID)
	case !ok:
		return "", malformed(2, second, "'topic_id: ' and "+expectedID)
	case topicID == zeroID:
		return "", errorAt(2, "the topic id is zero, which no topic has")
	}
	return topicID, nil
}

// FormatPartitionMetadata returns a partition.metadata as a broker writes it.
func FormatPartitionMetadata(topicID string) []byte {
	return []byte("version: 0\ntopic_id: " + topicID)
}

// labelledValue returns the value of a line "label: value", or nothing if the line has another form.
func labelledValue(line string) string {
	parts := labelSeparator.Split(line, -1)
	if len(parts) < 2 || strings.Join(parts[2:], "") != "" { // Java drops empty parts at the end
		return ""
	}
	return parts[1]
}
