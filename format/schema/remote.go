package schema

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// For remote log metadata, Kafka's tool prints Java objects and not JSON.
// In these templates <name> stands for a field.
var remoteTemplates = [...]string{
	"RemoteLogSegmentMetadata{remoteLogSegmentId=<remoteLogSegmentId>, startOffset=<startOffset>, endOffset=<endOffset>, " +
		"brokerId=<brokerId>, maxTimestampMs=<maxTimestampMs>, eventTimestampMs=<eventTimestampMs>, " + remoteSegmentTail,
	"RemoteLogSegmentMetadataUpdate{remoteLogSegmentId=<remoteLogSegmentId>, customMetadata=<customMetadata>, " +
		"state=<remoteLogSegmentState>, eventTimestampMs=<eventTimestampMs>, brokerId=<brokerId>}",
	"RemotePartitionDeleteMetadata{topicPartition=<topicIdPartition>, state=<remotePartitionDeleteState>, " +
		"eventTimestampMs=<eventTimestampMs>, brokerId=<brokerId>}",
	"RemoteLogSegmentMetadataSnapshot{segmentId=<segmentId>, startOffset=<startOffset>, endOffset=<endOffset>, " +
		"maxTimestampMs=<maxTimestampMs>, " + remoteSegmentTail,
}

const remoteSegmentTail = "segmentLeaderEpochs=<segmentLeaderEpochs>, segmentSizeInBytes=<segmentSizeInBytes>, " +
	"customMetadata=<customMetadata>, state=<remoteLogSegmentState>, txnIdxEmpty=<txnIndexEmpty>}"

var (
	remoteSegmentStates = []string{"COPY_SEGMENT_STARTED", "COPY_SEGMENT_FINISHED", "DELETE_SEGMENT_STARTED", "DELETE_SEGMENT_FINISHED"}
	remoteDeleteStates  = []string{"DELETE_PARTITION_MARKED", "DELETE_PARTITION_STARTED", "DELETE_PARTITION_FINISHED"}
)

func appendRemoteText(dst []byte, v Value, template string) []byte {
	for {
		literal, rest, found := strings.Cut(template, "<")
		if dst = append(dst, literal...); !found {
			return dst
		}
		var name string
		name, template, _ = strings.Cut(rest, ">")
		dst = appendRemoteField(dst, v.Field(name), name)
	}
}

func appendRemoteField(dst []byte, v Value, name string) []byte {
	switch name {
	case "remoteLogSegmentId":
		return appendRemoteText(dst, v, "RemoteLogSegmentId{topicIdPartition=<topicIdPartition>, id=<id>}")
	case "topicIdPartition":
		return appendRemoteText(dst, v, "<id>:<name>-<partition>")
	case "id", "segmentId":
		return v.appendUUID(dst)
	case "name":
		return AppendUTF8(dst, v.content())
	case "remoteLogSegmentState":
		return appendEnum(dst, remoteSegmentStates, v.Int())
	case "remotePartitionDeleteState":
		return appendEnum(dst, remoteDeleteStates, v.Int())
	case "segmentLeaderEpochs":
		return appendEpochMap(dst, v)
	case "customMetadata":
		if v.IsNull() {
			return append(dst, "Optional.empty"...)
		}
		dst = strconv.AppendInt(append(dst, "Optional[CustomMetadata{"...), int64(len(v.content())), 10)
		return append(dst, " bytes}]"...)
	}
	return v.appendJSON(dst, asKafka)
}

// appendEpochMap prints a list as the sorted map that Kafka makes of it: of equal epochs, the last counts.
func appendEpochMap(dst []byte, list Value) []byte {
	epoch := func(entry Value) int64 { return entry.Field("leaderEpoch").Int() }
	var few [8]Value
	entries := slices.AppendSeq(few[:0], list.Elements())
	slices.SortStableFunc(entries, func(a, b Value) int { return cmp.Compare(epoch(a), epoch(b)) })
	dst = append(dst, '{')
	for i, entry := range entries {
		switch {
		case i == len(entries)-1:
			dst = appendRemoteText(dst, entry, "<leaderEpoch>=<offset>")
		case epoch(entry) != epoch(entries[i+1]):
			dst = appendRemoteText(dst, entry, "<leaderEpoch>=<offset>, ")
		}
	}
	return append(dst, '}')
}
