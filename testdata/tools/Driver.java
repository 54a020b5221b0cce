import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.*;
import java.time.Duration;
import java.util.*;
import java.util.concurrent.*;
import java.util.stream.*;
import org.apache.kafka.clients.admin.*;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.*;
import org.apache.kafka.common.errors.RetriableException;
import org.apache.kafka.common.errors.UnknownTopicOrPartitionException;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/**
 * The Java side of the Go package testdata/kafka: the commands of corpus/Client.java and more, for any number of brokers.
 * Each command names its broker's address, and a partition by its folder. Each answer holds a result or an error.
 */
public class Driver {
    static final int TIMEOUT_MS = 15_000, PATIENCE_MS = 120_000;
    static final Map<String, Admin> admins = new HashMap<>();
    static final Map<String, Load> loads = new HashMap<>();
    static final ExecutorService readers = Executors.newFixedThreadPool(64);

    public static void main(String[] args) throws Exception {
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = in.readLine()) != null; ) {
            Map<String, Object> answer = new HashMap<>();
            try {
                answer.put("result", run((ObjectNode) Client.JSON.readTree(line)));
            } catch (Exception e) {
                answer.put("error", causes(e));
            }
            System.out.println(Client.JSON.writeValueAsString(answer));
        }
        Runtime.getRuntime().halt(0);
    }

    static Object run(ObjectNode c) throws Exception {
        String op = c.get("op").asText(), group = c.path("group").asText(), producer = c.path("producer").asText();
        Client.address = c.get("address").asText();
        if (op.equals("disconnect")) return disconnect();
        Admin admin = Client.admin = admins.computeIfAbsent(Client.address, address -> Admin.create(settings(Map.of())));
        TopicPartition partition = c.has("folder") ? partition(c.get("folder").asText()) : null;
        if (partition != null) c.put("topic", partition.topic()).put("partition", partition.partition());
        List<TopicPartition> partitions = each(c.path("folders")).map(folder -> partition(folder.asText())).toList();
        switch (op) {
            case "createTopics" -> createTopics(c.get("topics"));
            case "replicas" -> {
                TopicPartitionInfo info = describe(partition);
                return Map.of("leader", info.leader() == null ? -1 : info.leader().id(), "isr", info.isr().stream().map(Node::id).sorted().toList());
            }
            case "prefer" -> {
                List<Integer> order = Stream.concat(Stream.of(c.get("broker").asInt()), describe(partition).replicas().stream().map(Node::id)).distinct().toList();
                admin.alterPartitionReassignments(Map.of(partition, Optional.of(new NewPartitionReassignment(order)))).all().get();
            }
            case "electUnclean" -> admin.electLeaders(ElectionType.UNCLEAN, Set.of(partition)).all().get();
            case "commitOffsets" -> admin.alterConsumerGroupOffsets(group, c.get("offsets").properties().stream()
                .collect(Collectors.toMap(e -> partition(e.getKey()), e -> new OffsetAndMetadata(e.getValue().asLong())))).all().get();
            case "committedOffsets" -> {
                return admin.listConsumerGroupOffsets(group).partitionsToOffsetAndMetadata().get().entrySet().stream()
                    .collect(Collectors.toMap(e -> e.getKey().toString(), e -> e.getValue().offset()));
            }
            case "ranges" -> { return ranges(partitions); }
            case "offsetsForTimes" -> {
                List<Long> offsets = new ArrayList<>();
                for (JsonNode time : c.get("times"))
                    offsets.add(offsets(List.of(partition), OffsetSpec.forTimestamp(time.asLong()), IsolationLevel.READ_UNCOMMITTED).get(partition));
                return offsets;
            }
            case "read" -> {
                List<Reading> readings = each(c.get("fetches")).map(Reading::new).toList();
                readers.invokeAll(readings.stream().map(Executors::callable).toList());
                return readings;
            }
            case "startLoad" -> {
                loads.put(producer, new Load(Client.producers.get(producer), partitions, c.get("pause").asLong(), c.get("transactional").asBoolean()));
                loads.get(producer).start();
            }
            case "stopLoad" -> { return loads.remove(producer).end(); }
            case "sendToEach" -> { return sendToEach(Client.producers.get(producer), partitions, c.get("values")); }
            case "readAll" -> { return readAll(partitions, c.get("committed").asBoolean()); }
            default -> { return ClusterAdmin.run(c); }
        }
        return null;
    }

    /** Producers' names begin with their broker's address. */
    static Object disconnect() throws InterruptedException {
        for (String name : List.copyOf(Client.producers.keySet())) {
            if (!name.startsWith(Client.address + "/")) continue;
            if (loads.containsKey(name)) loads.remove(name).end();
            Client.producers.remove(name).close(Duration.ZERO);
        }
        if (admins.containsKey(Client.address)) admins.remove(Client.address).close(Duration.ZERO);
        return null;
    }

    static Map<String, Object> settings(Map<String, Object> extra) {
        Map<String, Object> settings = Client.settings(null);
        settings.putAll(Map.of("default.api.timeout.ms", TIMEOUT_MS, "request.timeout.ms", TIMEOUT_MS, "retry.backoff.ms", 20,
            "retry.backoff.max.ms", 200, "enable.metrics.push", false, "metric.reporters", ""));
        settings.putAll(extra);
        return settings;
    }

    static void createTopics(JsonNode specs) throws Exception {
        List<NewTopic> topics = new ArrayList<>();
        List<TopicPartition> partitions = new ArrayList<>();
        for (JsonNode spec : specs) {
            Map<Integer, List<Integer>> assignment = new HashMap<>();
            for (int i = 0; i < spec.get("partitions").asInt(); i++) {
                List<Integer> replicas = new ArrayList<>(each(spec.get("replicas")).map(JsonNode::asInt).toList());
                if (spec.get("rotate").asBoolean()) Collections.rotate(replicas, -i);
                assignment.put(i, replicas);
                partitions.add(new TopicPartition(spec.get("topic").asText(), i));
            }
            topics.add(new NewTopic(spec.get("topic").asText(), assignment).configs(Client.strings(spec.get("config"))));
        }
        Client.admin.createTopics(topics).all().get();
        for (long deadline = System.currentTimeMillis() + PATIENCE_MS; ; Thread.sleep(20)) {
            try {
                ranges(partitions);
                return;
            } catch (ExecutionException e) {
                if (!(e.getCause() instanceof RetriableException) || System.currentTimeMillis() > deadline) throw e;
            }
        }
    }

    /** Sends the values to each partition, and returns each one's last offset. */
    static Map<String, Long> sendToEach(KafkaProducer<byte[], byte[]> producer, List<TopicPartition> partitions, JsonNode values) throws Exception {
        List<Future<RecordMetadata>> sent = new ArrayList<>();
        for (TopicPartition to : partitions)
            for (JsonNode value : values) sent.add(producer.send(new ProducerRecord<>(to.topic(), to.partition(), value.asText().getBytes(), value.asText().getBytes())));
        producer.flush();
        Map<String, Long> last = new HashMap<>();
        for (var future : sent) last.put(future.get().topic() + "-" + future.get().partition(), future.get().offset());
        return last;
    }

    /** Reads every partition to its end with one consumer. */
    static Map<String, List<Got>> readAll(List<TopicPartition> partitions, boolean committed) {
        Map<String, List<Got>> records = new HashMap<>();
        partitions.forEach(p -> records.put(p.toString(), new ArrayList<>()));
        var consumer = new KafkaConsumer<>(settings(Map.of("isolation.level", committed ? "read_committed" : "read_uncommitted",
            "default.api.timeout.ms", PATIENCE_MS, "fetch.max.wait.ms", 50, "max.poll.records", 100_000)), new ByteArrayDeserializer(), new ByteArrayDeserializer());
        try {
            consumer.assign(partitions);
            consumer.seekToBeginning(partitions);
            Map<TopicPartition, Long> unread = new HashMap<>(consumer.endOffsets(partitions));
            for (long deadline = System.currentTimeMillis() + PATIENCE_MS; !unread.isEmpty(); ) {
                if (System.currentTimeMillis() > deadline) throw new IllegalStateException("stuck short of " + unread);
                for (var r : consumer.poll(Duration.ofMillis(50)))
                    records.get(r.topic() + "-" + r.partition()).add(new Got(r));
                unread.entrySet().removeIf(end -> consumer.position(end.getKey()) >= end.getValue());
            }
            return records;
        } finally {
            consumer.close(CloseOptions.timeout(Duration.ZERO));
        }
    }

    static TopicPartitionInfo describe(TopicPartition partition) throws Exception {
        return Client.admin.describeTopics(List.of(partition.topic())).allTopicNames().get().get(partition.topic()).partitions().get(partition.partition());
    }

    static Map<String, Object> ranges(List<TopicPartition> partitions) throws Exception {
        var start = offsets(partitions, OffsetSpec.earliest(), IsolationLevel.READ_UNCOMMITTED);
        var stable = offsets(partitions, OffsetSpec.latest(), IsolationLevel.READ_COMMITTED);
        var end = offsets(partitions, OffsetSpec.latest(), IsolationLevel.READ_UNCOMMITTED);
        return partitions.stream().collect(Collectors.toMap(TopicPartition::toString, p -> Map.of("start", start.get(p), "stable", stable.get(p), "end", end.get(p))));
    }

    static Map<TopicPartition, Long> offsets(List<TopicPartition> partitions, OffsetSpec spec, IsolationLevel isolation) throws Exception {
        return Client.admin.listOffsets(partitions.stream().collect(Collectors.toMap(p -> p, p -> spec)), new ListOffsetsOptions(isolation))
            .all().get().entrySet().stream().collect(Collectors.toMap(Map.Entry::getKey, e -> e.getValue().offset()));
    }

    static TopicPartition partition(String folder) {
        int dash = folder.lastIndexOf('-');
        return new TopicPartition(folder.substring(0, dash), Integer.parseInt(folder.substring(dash + 1)));
    }

    static Stream<JsonNode> each(JsonNode array) {
        return StreamSupport.stream(array.spliterator(), false);
    }

    static String causes(Throwable e) {
        return Stream.iterate(e, Objects::nonNull, Throwable::getCause).map(Throwable::toString).collect(Collectors.joining("; caused by "));
    }

    public record GotHeader(String key, byte[] value) {}

    /** headers is null where there are none. */
    public record Got(long offset, long timestamp, byte[] key, byte[] value, List<GotHeader> headers) {
        Got(ConsumerRecord<byte[], byte[]> r) {
            this(r.offset(), r.timestamp(), r.key(), r.value(), !r.headers().iterator().hasNext() ? null
                : Arrays.stream(r.headers().toArray()).map(h -> new GotHeader(h.key(), h.value())).toList());
        }
    }

    /** One consumer's way to the end of a partition. The public fields are the answer. */
    public static class Reading implements Runnable {
        static final int IDLE_FETCHES = 5, IDLE_MS = 1000;
        public final List<Got> records = new ArrayList<>();
        public long start, end, position;
        public String failure = "";
        public boolean stuck;
        final JsonNode fetch;
        final TopicPartition partition;

        Reading(JsonNode fetch) {
            this.fetch = fetch;
            partition = partition(fetch.get("folder").asText());
        }

        @Override
        public void run() {
            int bytes = fetch.get("bytes").asInt();
            var consumer = new KafkaConsumer<>(settings(Map.of(
                "isolation.level", fetch.get("committed").asBoolean() ? "read_committed" : "read_uncommitted",
                "max.partition.fetch.bytes", bytes > 0 ? bytes : 1 << 20, "fetch.max.wait.ms", 50, "max.poll.records", 100_000,
                "check.crcs", !fetch.get("unchecked").asBoolean(), "auto.offset.reset", "none", "allow.auto.create.topics", false)), new ByteArrayDeserializer(), new ByteArrayDeserializer());
            try {
                seek(consumer);
                read(consumer);
            } catch (RuntimeException | OutOfMemoryError e) {
                failure = causes(e);
            } finally {
                consumer.close(CloseOptions.timeout(Duration.ZERO));
            }
        }

        void seek(KafkaConsumer<byte[], byte[]> consumer) {
            if (consumer.partitionsFor(partition.topic()).isEmpty()) throw new UnknownTopicOrPartitionException(partition.topic());
            List<TopicPartition> only = List.of(partition);
            consumer.assign(only);
            start = consumer.beginningOffsets(only).get(partition);
            end = consumer.endOffsets(only).get(partition);
            position = Math.max(start, fetch.get("from").asLong());
            consumer.seek(partition, position);
        }

        /** Counts answered fetches as well as time, so that a busy machine does not pass for a stuck reader. */
        void read(KafkaConsumer<byte[], byte[]> consumer) {
            long movedAt = System.currentTimeMillis();
            double fetchesThen = 0;
            while (position < end && !stuck) {
                for (var r : consumer.poll(Duration.ofMillis(50))) records.add(new Got(r));
                if (consumer.position(partition) > position) {
                    position = consumer.position(partition);
                    movedAt = System.currentTimeMillis();
                    fetchesThen = fetches(consumer);
                }
                long idle = System.currentTimeMillis() - movedAt;
                stuck = idle > TIMEOUT_MS || idle > IDLE_MS && fetches(consumer) >= fetchesThen + IDLE_FETCHES;
            }
        }

        static double fetches(KafkaConsumer<?, ?> consumer) {
            return consumer.metrics().values().stream().filter(m -> m.metricName().name().equals("fetch-total"))
                .mapToDouble(m -> (Double) m.metricValue()).sum();
        }
    }

    /** Writes in rounds until it is ended. */
    static class Load extends Thread {
        final Map<String, Long> acknowledged = new ConcurrentHashMap<>();
        final Random random = new Random(1);
        final KafkaProducer<byte[], byte[]> producer;
        final List<TopicPartition> partitions;
        final long pause;
        final boolean transactional;
        volatile boolean ending;
        volatile Exception failure;

        Load(KafkaProducer<byte[], byte[]> producer, List<TopicPartition> partitions, long pause, boolean transactional) {
            this.producer = producer;
            this.partitions = partitions;
            this.pause = pause;
            this.transactional = transactional;
        }

        @Override
        public void run() {
            try {
                for (int round = 1; !ending; round++, Thread.sleep(pause)) {
                    if (transactional) producer.beginTransaction();
                    for (TopicPartition to : partitions)
                        for (int left = 1 + random.nextInt(10); left > 0; left--) send(to, round);
                    producer.flush();
                    if (transactional && round % 3 == 0) producer.abortTransaction();
                    else if (transactional) producer.commitTransaction();
                }
            } catch (Exception e) {
                failure = e;
            }
        }

        void send(TopicPartition to, int round) {
            byte[] key = ("key-" + random.nextInt(200)).getBytes(), value = ("round " + round + " " + "x".repeat(random.nextInt(200))).getBytes();
            producer.send(new ProducerRecord<>(to.topic(), to.partition(), key, value), (written, refused) -> {
                if (refused == null) acknowledged.merge(to.toString(), written.offset(), Math::max);
            });
        }

        /** Lets the round finish, unless the broker is gone. */
        Map<String, Long> end() throws InterruptedException {
            ending = true;
            join(1000);
            Exception early = failure;
            producer.close(Duration.ZERO);
            interrupt();
            join();
            if (acknowledged.isEmpty() && early != null) throw new IllegalStateException("the load wrote nothing", early);
            return acknowledged;
        }
    }
}
