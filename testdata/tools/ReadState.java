import java.io.File;
import java.nio.file.*;
import java.util.*;
import java.util.stream.*;
import org.apache.kafka.common.*;
import org.apache.kafka.metadata.properties.*;
import org.apache.kafka.raft.*;
import org.apache.kafka.server.util.KafkaScheduler;
import org.apache.kafka.storage.internals.checkpoint.*;
import org.apache.kafka.storage.internals.epoch.LeaderEpochFileCache;
import org.apache.kafka.storage.internals.log.*;

/**
 * Gives each file to the broker's own reader of the kind that its extension names.
 * Writes what was read to FILE.accepted, or what was thrown to FILE.rejected.
 */
public class ReadState {
    public static void main(String[] files) throws Exception {
        for (String file : files) {
            try {
                Files.writeString(Path.of(file + ".accepted"), read(new File(file), file.substring(file.lastIndexOf('.') + 1)));
            } catch (Exception | OutOfMemoryError e) { // a checkpoint's count is allocated unchecked
                Files.writeString(Path.of(file + ".rejected"), e.toString());
            }
        }
    }

    static String read(File file, String kind) throws Exception {
        LogDirFailureChannel failures = new LogDirFailureChannel(1);
        return switch (kind) {
            case "offsets" -> sorted(new OffsetCheckpointFile(file, failures).read().entrySet().stream()
                .map(e -> struct(e.getKey().topic(), e.getKey().partition(), e.getValue())));
            case "epochs" -> {
                var checkpoint = new LeaderEpochCheckpointFile(file, failures);
                new LeaderEpochFileCache(new TopicPartition("t", 0), checkpoint, new KafkaScheduler(1)); // checks the values
                yield sorted(checkpoint.read().stream().map(e -> struct(e.epoch(), e.startOffset())));
            }
            case "partition" -> new PartitionMetadataFile(file, failures).read().topicId().toString();
            case "meta" -> {
                MetaProperties meta = new MetaProperties.Builder(PropertiesUtils.readPropertiesFile(file.getPath())).build();
                yield struct(meta.version().number(), meta.nodeId().orElse(-1), meta.clusterId().orElse(""), meta.directoryId().map(Uuid::toString).orElse(""));
            }
            case "quorum" -> {
                ElectionState state = new FileQuorumStateStore(file).readElectionState().orElseThrow();
                String voters = state.toQuorumStateData((short) 0).currentVoters().stream().map(v -> "" + v.voterId()).collect(Collectors.joining(" ", "[", "]"));
                yield struct(state.leaderIdOrSentinel(), state.epoch(), state.optionalVotedKey().map(ReplicaKey::id).orElse(-1),
                    state.optionalVotedKey().flatMap(ReplicaKey::directoryId).map(Uuid::toString).orElse(""), voters);
            }
            case "snapshot" -> sorted(ProducerStateManager.readSnapshot(file).stream().map(p -> {
                BatchMetadata last = p.batchMetadata().iterator().next();
                return struct(p.producerId(), p.producerEpoch(), last.lastSeq(), last.lastOffset(), last.offsetDelta(),
                    p.lastTimestamp(), p.coordinatorEpoch(), p.currentTxnFirstOffset().orElse(-1));
            }));
            default -> throw new AssertionError(kind);
        };
    }

    /** Spells fields as Go prints a struct. */
    static String struct(Object... fields) {
        return Stream.of(fields).map(String::valueOf).collect(Collectors.joining(" ", "{", "}"));
    }

    static String sorted(Stream<String> entries) {
        return entries.sorted().collect(Collectors.joining());
    }
}
