import com.fasterxml.jackson.databind.JsonNode;
import java.time.Duration;
import java.util.*;
import java.util.concurrent.ExecutionException;
import java.util.stream.*;
import org.apache.kafka.clients.admin.*;
import org.apache.kafka.clients.admin.ConfigEntry.ConfigSource;
import org.apache.kafka.common.*;
import org.apache.kafka.common.acl.*;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.errors.SecurityDisabledException;
import org.apache.kafka.common.quota.*;
import org.apache.kafka.common.resource.*;

/** Driver's commands for users, and the description of a whole cluster, whose fields are those of the Go type clusters.Description. */
public class ClusterAdmin {
    static Object run(JsonNode c) throws Exception {
        Admin admin = Client.admin;
        String user = c.path("user").asText(), topic = c.path("topic").asText(), password = c.path("password").asText();
        switch (c.get("op").asText()) {
            case "describeCluster" -> { return describe(admin); }
            case "allow" -> admin.createAcls(List.of(reading(user, topic))).all().get();
            case "revoke" -> admin.deleteAcls(List.of(reading(user, topic).toFilter())).all().get();
            case "setQuota" -> admin.alterClientQuotas(List.of(new ClientQuotaAlteration(new ClientQuotaEntity(Map.of(ClientQuotaEntity.USER, user)),
                List.of(new ClientQuotaAlteration.Op(c.get("key").asText(), c.get("value").asDouble()))))).all().get();
            case "setPassword" -> admin.alterUserScramCredentials(List.of(password.isEmpty()
                ? new UserScramCredentialDeletion(user, ScramMechanism.SCRAM_SHA_256)
                : new UserScramCredentialUpsertion(user, new ScramCredentialInfo(ScramMechanism.SCRAM_SHA_256, 4096), password))).all().get();
            case "lookAs" -> lookAs(c.get("login").asText(), user, password, topic);
            default -> { return Client.run(c); }
        }
        return null;
    }

    static AclBinding reading(String user, String topic) {
        return new AclBinding(new ResourcePattern(ResourceType.TOPIC, topic, PatternType.LITERAL),
            new AccessControlEntry("User:" + user, "*", AclOperation.READ, AclPermissionType.ALLOW));
    }

    static void lookAs(String address, String user, String password, String topic) throws Exception {
        Admin admin = Admin.create(Driver.settings(Map.of(
            "bootstrap.servers", address, "security.protocol", "SASL_PLAINTEXT", "sasl.mechanism", "SCRAM-SHA-256", "default.api.timeout.ms", Driver.PATIENCE_MS,
            "sasl.jaas.config", "org.apache.kafka.common.security.scram.ScramLoginModule required username=\"%s\" password=\"%s\";".formatted(user, password))));
        try {
            admin.describeTopics(List.of(topic)).allTopicNames().get();
        } finally {
            admin.close(Duration.ZERO);
        }
    }

    static Object describe(Admin admin) throws Exception {
        DescribeClusterResult cluster = admin.describeCluster();
        List<Node> brokers = cluster.nodes().get().stream().sorted(Comparator.comparing(Node::id)).toList();
        Map<String, Object> seen = new HashMap<>();
        seen.put("clusterID", cluster.clusterId().get());
        seen.put("brokers", brokers.stream().map(b -> Map.of("id", b.id(), "host", b.host(), "port", b.port())).toList());
        QuorumInfo quorum = admin.describeMetadataQuorum().quorumInfo().get();
        seen.put("metadataEnd", quorum.highWatermark());
        seen.put("voters", quorum.voters().stream().sorted(Comparator.comparing(QuorumInfo.ReplicaState::replicaId))
            .map(v -> Map.of("id", v.replicaId(), "directoryID", v.replicaDirectoryId().toString())).toList());
        seen.put("features", admin.describeFeatures().featureMetadata().get().finalizedFeatures().entrySet().stream()
            .filter(f -> f.getValue().maxVersionLevel() > 0).collect(Collectors.toMap(Map.Entry::getKey, f -> f.getValue().maxVersionLevel())));
        seen.put("topics", topics(admin));
        seen.put("brokerConfigs", brokerConfigs(admin, brokers));
        seen.put("acls", acls(admin));
        seen.put("quotas", admin.describeClientQuotas(ClientQuotaFilter.all()).entities().get().entrySet().stream()
            .collect(Collectors.toMap(q -> entity(q.getKey()), Map.Entry::getValue)));
        seen.put("scramUsers", admin.describeUserScramCredentials().all().get().entrySet().stream().collect(Collectors.toMap(Map.Entry::getKey,
            u -> u.getValue().credentialInfos().stream().sorted(Comparator.comparing(ScramCredentialInfo::mechanism))
                .map(i -> Map.of("mechanism", i.mechanism().mechanismName(), "iterations", i.iterations())).toList())));
        return seen;
    }

    static Map<String, Object> topics(Admin admin) throws Exception {
        Set<String> names = admin.listTopics(new ListTopicsOptions().listInternal(true)).names().get();
        var configs = admin.describeConfigs(names.stream().map(name -> new ConfigResource(ConfigResource.Type.TOPIC, name)).toList()).all().get();
        return admin.describeTopics(names).allTopicNames().get().values().stream().collect(Collectors.toMap(TopicDescription::name, topic -> Map.of(
            "id", topic.topicId().toString(),
            "configs", from(ConfigSource.DYNAMIC_TOPIC_CONFIG, configs.get(new ConfigResource(ConfigResource.Type.TOPIC, topic.name()))),
            "partitions", topic.partitions().stream().sorted(Comparator.comparing(TopicPartitionInfo::partition)).map(p -> Map.of(
                "leader", p.leader() == null ? -1 : p.leader().id(),
                "replicas", p.replicas().stream().map(Node::id).toList(),
                "isr", p.isr().stream().map(Node::id).sorted().toList())).toList())));
    }

    static Map<String, Object> brokerConfigs(Admin admin, List<Node> brokers) throws Exception {
        var resources = Stream.concat(Stream.of(""), brokers.stream().map(Node::idString)).map(id -> new ConfigResource(ConfigResource.Type.BROKER, id)).toList();
        Map<String, Object> configs = new HashMap<>();
        admin.describeConfigs(resources).all().get().forEach((resource, config) -> {
            var values = from(resource.isDefault() ? ConfigSource.DYNAMIC_DEFAULT_BROKER_CONFIG : ConfigSource.DYNAMIC_BROKER_CONFIG, config);
            if (!values.isEmpty()) configs.put(resource.name(), values);
        });
        return configs;
    }

    static Map<String, String> from(ConfigSource source, Config config) {
        return config.entries().stream().filter(e -> e.source() == source).collect(Collectors.toMap(ConfigEntry::name, e -> Objects.toString(e.value(), "")));
    }

    static List<?> acls(Admin admin) throws Exception {
        try {
            return admin.describeAcls(AclBindingFilter.ANY).values().get().stream().sorted(Comparator.comparing(AclBinding::toString)).map(acl -> Map.of(
                "principal", acl.entry().principal(), "host", acl.entry().host(), "operation", acl.entry().operation(), "permission", acl.entry().permissionType(),
                "resourceType", acl.pattern().resourceType(), "resourceName", acl.pattern().name(), "patternType", acl.pattern().patternType())).toList();
        } catch (ExecutionException e) {
            if (e.getCause() instanceof SecurityDisabledException) return List.of();
            throw e;
        }
    }

    static String entity(ClientQuotaEntity entity) {
        return new TreeMap<>(entity.entries()).entrySet().stream()
            .map(e -> e.getKey() + "=" + Objects.toString(e.getValue(), "<default>")).collect(Collectors.joining(","));
    }
}
