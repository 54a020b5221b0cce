import static java.nio.charset.StandardCharsets.UTF_8;
import static java.nio.file.StandardOpenOption.DELETE_ON_CLOSE;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.core.StreamReadConstraints;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.MappingIterator;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.FileDescriptor;
import java.io.FileInputStream;
import java.io.FileReader;
import java.io.IOException;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Base64;
import java.util.HashMap;
import java.util.Map;
import java.util.Properties;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/**
 * Sends the records of `kafsck dump-log --format json`, read from stdin, to a topic, each with its
 * partition number, timestamp, key, value and headers. It needs a JDK and Kafka's libs folder.
 * It checks all of its input before it sends anything.
 */
public class Replay {
    static class Refusal extends Exception {
        Refusal(String reason) { super(reason); }
    }

    public static void main(String[] args) throws Exception {
        if (args.length < 2 || args.length > 3) {
            System.err.println("usage: Replay.java HOST:PORT TOPIC [producer.properties] < saved.jsonl");
            System.exit(2);
        }
        var settings = new Properties();
        if (args.length == 3) settings.load(new FileReader(args[2], UTF_8));
        settings.put("bootstrap.servers", args[0]);
        try {
            FileChannel saved = rereadableInput();
            int partitions = new Check().read(saved);
            try (var producer = new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer())) {
                int has = producer.partitionsFor(args[1]).size();
                if (has < partitions) throw new Refusal("the input needs " + partitions + " partitions, and " + args[1] + " has " + has);
                send(saved, producer, args[1]);
            }
        } catch (Refusal refusal) {
            System.err.println("Nothing was sent: " + refusal.getMessage() + ".");
            System.exit(1);
        }
    }

    /** The input is read twice, so what comes through a pipe is kept in a temporary file. */
    static FileChannel rereadableInput() throws IOException {
        if (Files.isRegularFile(Path.of("/dev/stdin"))) return new FileInputStream(FileDescriptor.in).getChannel();
        var copy = FileChannel.open(Files.createTempFile("replay", ".jsonl"), READ, WRITE, DELETE_ON_CLOSE);
        System.in.transferTo(Channels.newOutputStream(copy));
        return copy;
    }

    static MappingIterator<JsonNode> lines(FileChannel saved) throws IOException {
        var json = new ObjectMapper().disable(JsonParser.Feature.AUTO_CLOSE_SOURCE);
        json.getFactory().setStreamReadConstraints(StreamReadConstraints.builder().maxStringLength(Integer.MAX_VALUE).build());
        return json.readerFor(JsonNode.class).readValues(Channels.newInputStream(saved.position(0)));
    }

    /** Check refuses anything but a whole dump of one topic, with each partition once. */
    static class Check {
        final Map<String, String> identity = new HashMap<>();
        final TreeMap<Integer, Long> lastOffsets = new TreeMap<>();
        long records;

        /** Returns how many partitions the topic needs. */
        int read(FileChannel saved) throws IOException, Refusal {
            String type = "";
            try (var lines = lines(saved)) {
                while (lines.hasNextValue()) {
                    JsonNode line = lines.nextValue();
                    switch (type = line.path("type").asText()) {
                        case "partition" -> partition(line);
                        case "record" -> record(line);
                        case "summary" -> summary(line);
                        default -> { }
                    }
                }
            } catch (JsonProcessingException e) {
                throw new Refusal("the input was cut off, or is not JSON, at line " + e.getLocation().getLineNr());
            }
            if (!type.equals("summary")) throw new Refusal("the input was cut off, since it does not end with a summary");
            if (lastOffsets.isEmpty()) throw new Refusal("the input holds no partition");
            return lastOffsets.lastKey() + 1;
        }

        void partition(JsonNode line) throws Refusal {
            for (String field : new String[] {"topic", "topicId"}) {
                if (!line.has(field)) continue;
                String name = line.get(field).asText(), first = identity.computeIfAbsent(field, f -> name);
                if (!first.equals(name)) throw new Refusal("the input holds two topics, " + first + " and " + name + "; save each with --topic");
            }
            lastOffsets.putIfAbsent(line.path("partition").asInt(0), -1L);
        }

        void record(JsonNode line) throws Refusal {
            records++;
            partition(line);
            if (line.path("controlType").asText().equals("ABORT")) throw new Refusal("the input holds aborted transactions; save it with --committed");
            if (line.path("control").asBoolean()) return;
            int partition = line.path("partition").asInt(0);
            long offset = line.path("offset").asLong();
            if (lastOffsets.put(partition, offset) >= offset) {
                throw new Refusal("partition " + partition + " goes back to offset " + offset + "; save each partition once, with --best-replica");
            }
            toSend("any", line);
        }

        void summary(JsonNode line) throws Refusal {
            long counted = line.path("records").asLong(), heldBack = line.path("heldBack").asLong();
            if (!line.path("complete").asBoolean()) throw new Refusal("the summary says that not everything could be read");
            if (counted != records) throw new Refusal("the summary counts " + counted + " records, but " + records + " come before it");
            if (counted == 0 && line.path("batches").asLong() > 0) throw new Refusal("the input has the headers of batches, but not their records; save it with --committed");
            if (line.path("errors").asLong() > 0) System.err.println("Warning: the log was damaged, so records may be missing.");
            if (heldBack > 0) System.err.println("Warning: " + heldBack + " records behind open transactions are missing; --open-as-aborted saves them.");
            records = 0;
        }
    }

    static void send(FileChannel saved, KafkaProducer<byte[], byte[]> producer, String topic) throws Exception {
        var failure = new AtomicReference<Exception>();
        var shifted = new AtomicBoolean();
        var counts = new HashMap<Integer, Long>();
        try (var lines = lines(saved)) {
            while (failure.get() == null && lines.hasNextValue()) {
                JsonNode line = lines.nextValue();
                if (!line.path("type").asText().equals("record") || line.path("control").asBoolean()) continue;
                var record = toSend(topic, line);
                long expected = counts.merge(record.partition(), 1L, Long::sum) - 1;
                producer.send(record, (stored, error) -> {
                    failure.compareAndSet(null, error);
                    if (error == null && stored.hasOffset() && stored.offset() != expected) shifted.set(true);
                });
            }
        }
        producer.flush();
        if (failure.get() != null) throw failure.get();
        System.out.println("Sent " + counts.values().stream().mapToLong(Long::longValue).sum() + " records.");
        if (shifted.get()) System.err.println("Warning: " + topic + " held other records, so the offsets of `kafsck groups --translate` do not fit it.");
    }

    static ProducerRecord<byte[], byte[]> toSend(String topic, JsonNode line) throws Refusal {
        long time = line.path("timestamp").asLong(-1);
        var record = new ProducerRecord<>(topic, line.path("partition").asInt(0), time < 0 ? null : time, bytes(line, "key"), bytes(line, "value"));
        for (JsonNode header : line.path("headers")) {
            record.headers().add(new String(bytes(header, "key"), UTF_8), bytes(header, "value"));
        }
        return record;
    }

    static byte[] bytes(JsonNode object, String field) throws Refusal {
        if (object.has(field + "Base64")) return Base64.getDecoder().decode(object.get(field + "Base64").asText());
        JsonNode text = object.path(field);
        if (text.isNull()) return null;
        if (text.isTextual()) return text.asText().getBytes(UTF_8);
        throw new Refusal("offset " + object.path("offset") + " has no raw " + field + "; save an ordinary topic with --committed");
    }
}
