import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.StreamReadConstraints;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.FileReader;
import java.util.Base64;
import java.util.Properties;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/**
 * Sends the records of `kafsck dump-log --format json`, read from stdin, to a topic, each with its
 * partition number, timestamp, key, value and headers. It needs a JDK and Kafka's libs folder.
 */
public class Replay {
    public static void main(String[] args) throws Exception {
        if (args.length < 2 || args.length > 3) {
            System.err.println("usage: Replay.java HOST:PORT TOPIC [producer.properties] < saved.jsonl");
            System.exit(2);
        }
        var settings = new Properties();
        if (args.length == 3) settings.load(new FileReader(args[2], UTF_8));
        settings.put("bootstrap.servers", args[0]);
        var json = new ObjectMapper();
        json.getFactory().setStreamReadConstraints(StreamReadConstraints.builder().maxStringLength(Integer.MAX_VALUE).build());

        var failure = new AtomicReference<Exception>();
        long sent = 0;
        try (var producer = new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer())) {
            var lines = json.readerFor(JsonNode.class).<JsonNode>readValues(System.in);
            while (failure.get() == null && lines.hasNextValue()) {
                JsonNode line = lines.nextValue();
                if (!line.path("type").asText().equals("record") || line.path("control").asBoolean()) continue;
                producer.send(record(args[1], line), (stored, error) -> failure.compareAndSet(null, error));
                sent++;
            }
        }
        if (failure.get() != null) throw failure.get();
        System.out.println("Sent " + sent + " records.");
    }

    static ProducerRecord<byte[], byte[]> record(String topic, JsonNode line) {
        long time = line.path("timestamp").asLong(-1);
        var record = new ProducerRecord<>(topic, line.path("partition").asInt(0), time < 0 ? null : time, bytes(line, "key"), bytes(line, "value"));
        for (JsonNode header : line.path("headers")) {
            record.headers().add(new String(bytes(header, "key"), UTF_8), bytes(header, "value"));
        }
        return record;
    }

    static byte[] bytes(JsonNode object, String field) {
        if (object.has(field + "Base64")) return Base64.getDecoder().decode(object.get(field + "Base64").asText());
        JsonNode text = object.path(field);
        if (text.isNull()) return null;
        if (text.isTextual()) return text.asText().getBytes(UTF_8);
        throw new IllegalArgumentException("offset " + object.path("offset") + " has no raw " + field + ": dump an ordinary topic with --committed");
    }
}
