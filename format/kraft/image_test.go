package kraft

import (
	"bytes"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"kafsck/format/logdir"
	"kafsck/format/schema"
	"kafsck/testdata/corpus"
)

type plainTopic struct {
	Name       string
	ID         UUID
	Partitions []Partition
}

var byContent = cmp.Options{cmpopts.EquateEmpty(), cmpopts.EquateNaNs(), cmp.Transformer("topics", func(t Topics) (plain []plainTopic) {
	for topic := range t.All() {
		plain = append(plain, plainTopic{topic.Name, topic.ID, slices.Collect(topic.Partitions())})
	}
	return plain
})}

func snapshotOf(m *Image) []byte {
	var out bytes.Buffer
	if err := m.WriteSnapshot(&out, 7, 1000); err != nil {
		panic(err)
	}
	return out.Bytes()
}

func assertRoundTrip(t interface{ Fatalf(string, ...any) }, m *Image) {
	written := snapshotOf(m)
	again, err := ReadSnapshot(written)
	if err != nil {
		t.Fatalf("%v", err)
	}
	if diff := cmp.Diff(m, again, byContent); diff != "" || !bytes.Equal(snapshotOf(again), written) {
		t.Fatalf("the image changed:\n%s", diff)
	}
}

func encoded(recordType string, version int, record any) string {
	_, value, err := schema.ClusterMetadata.Encode(recordType, version, nil, record)
	if err != nil {
		panic(err)
	}
	return string(value)
}

type partitionRecord struct {
	TopicID UUID
	Partition
}

// randomRecord draws names and ids from few, so that records replace and remove each other.
func randomRecord(t *rapid.T) string {
	name, topic := rapid.SampledFrom([]string{"a", "b", MetadataVersion}).Draw(t, "name"), UUID{rapid.ByteRange(1, 2).Draw(t, "id")}
	partition := func() any {
		p := rapid.Make[Partition]().Draw(t, "partition")
		p.Number &= 1
		return partitionRecord{topic, p}
	}
	return rapid.SampledFrom([]func() string{
		func() string { return encoded("TopicRecord", 0, TopicImage{Name: name, ID: topic}) },
		func() string { return encoded("RemoveTopicRecord", 0, TopicImage{ID: topic}) },
		func() string { return encoded("PartitionRecord", 2, partition()) },
		func() string { return encoded("PartitionChangeRecord", 2, partition()) },
		func() string { return encoded("ClearElrRecord", 0, struct{}{}) },
		func() string {
			return encoded("FeatureLevelRecord", 0, featureRecord{name, rapid.Int16Range(0, 33).Draw(t, "level")})
		},
		func() string {
			return encoded("ConfigRecord", 0, configRecord{name, TopicResource, name, rapid.Ptr(rapid.String(), true).Draw(t, "value")})
		},
		anyOf[Broker](t, "RegisterBrokerRecord", 4), anyOf[Controller](t, "RegisterControllerRecord", 0),
		anyOf[ACL](t, "AccessControlEntryRecord", 0), anyOf[quotaRecord](t, "ClientQuotaRecord", 0),
		anyOf[Credential](t, "UserScramCredentialRecord", 0), anyOf[DelegationToken](t, "DelegationTokenRecord", 0),
		anyOf[producerIDsRecord](t, "ProducerIdsRecord", 0), anyOf[migrationRecord](t, "ZkMigrationStateRecord", 0),
	}).Draw(t, "kind")()
}

func anyOf[Record any](t *rapid.T, recordType string, version int) func() string {
	return func() string { return encoded(recordType, version, rapid.Make[Record]().Draw(t, recordType)) }
}

func TestWritingAnImageAndReadingItChangesNothing(t *testing.T) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		_ = seed.Set("1") // it is a number
	}
	rapid.Check(t, func(t *rapid.T) {
		r := replayer{image: NewImage()}
		for offset, value := range rapid.SliceOfN(rapid.Custom(randomRecord), 10, 60).Draw(t, "records") {
			if !r.replay(int64(offset), []byte(value)) || r.Skipped != nil {
				t.Fatalf("record %d was not read: %v", offset, r.Skipped)
			}
		}
		if rapid.Bool().Draw(t, "dynamic") {
			r.image.KRaftVersion = 1
			r.image.Voters = []Voter{{3, UUID{9}, []Endpoint{{Name: "C", Host: "h", Port: 65535}}, SupportedFeature{Max: 1}}}
		}
		assertRoundTrip(t, r.image)
	})
}

// Kafka's snapshots are its own replay of the log, so ours must agree with each at its offset.
func TestReplayAgreesWithKafkasSnapshots(t *testing.T) {
	compared := 0
	for _, set := range []string{"4.4-clean", "4.4-killed", "3.9-clean"} {
		view, dir := load(t, corpus.LogDir(t, set, folder))
		if p := view.Provenance(); p.Faults != nil || p.Skipped != nil || p.Epoch == 0 {
			t.Errorf("%s: %+v", set, p)
		}
		assertRoundTrip(t, view.Image())
		for _, path := range must(filepath.Glob(dir.Metadata().Path + "/*.checkpoint")) {
			name, _ := logdir.ParseName(filepath.Base(path))
			if name.Offset == 0 {
				continue
			}
			kafkas := must(ReadSnapshot(must(os.ReadFile(path))))
			if err := os.Remove(path); err != nil {
				t.Fatal(err)
			}
			log := dir.Metadata()
			files := must(log.List())
			ours := must(Replay(Files{log, files, files.Segments, log.Open}, name.Offset-1))
			if diff := cmp.Diff(kafkas, ours.Image(), byContent); diff != "" || ours.EndOffset() != name.Offset {
				t.Errorf("%s at %d, reached %d:\n%s", set, name.Offset, ours.EndOffset(), diff)
			}
			compared++
		}
	}
	if compared == 0 {
		t.Error("no snapshot was compared")
	}
}

func TestEveryDescribedRecordHasAChange(t *testing.T) {
	for typeID := range byte(128) {
		switch name := schema.ClusterMetadata.TypeOf(nil, []byte{1, typeID, 0}); name {
		case "", "NoOpRecord", "PartitionRecord", "PartitionChangeRecord", "BeginTransactionRecord", "EndTransactionRecord", "AbortTransactionRecord":
		default:
			if changes[name] == nil {
				t.Errorf("%s has no change", name)
			}
		}
	}
}

func TestABrokerEpochThatContradictsItsRegistration(t *testing.T) {
	unfence := func(epoch int64) string {
		return encoded("BrokerRegistrationChangeRecord", 0, struct{ BrokerID, BrokerEpoch, Fenced int64 }{1, epoch, -1})
	}
	view := replayed(t, encoded("RegisterBrokerRecord", 1, Broker{ID: 1, Epoch: 5, Fenced: true}), unfence(5), unfence(6), unfence(7))
	want := []Problem{{Offset: 2, Type: "BrokerRegistrationChangeRecord", Count: 2, Cause: "it names epoch 6 of broker 1, which is registered with epoch 5"}}
	if diff := cmp.Diff(want, view.Provenance().Faults); diff != "" || view.Image().Brokers[1].Fenced {
		t.Errorf("%+v\n%s", view.Image().Brokers, diff)
	}
}

func TestWhatCannotBeCarriedOverIsNoted(t *testing.T) {
	view := replayed(t, record(99, "new"), record(2, compact("t"), id("a"), "\x01\x09\x01x"), "\x01\x12\x07longer", newTopic("u", "b"))
	var types []string
	for _, p := range view.Provenance().Skipped {
		types = append(types, p.Type)
	}
	if !slices.Equal(types, []string{"", "TopicRecord", "AccessControlEntryRecord"}) || view.Image().Topics.Len() != 2 {
		t.Errorf("skipped %q, and kept %d topics", types, view.Image().Topics.Len())
	}
}

func TestDeletedTopicsReachBelowTheSnapshot(t *testing.T) {
	view, dir := load(t, corpus.LogDir(t, "4.4-clean", folder))
	deleted := must(DeletedTopics(dir.Metadata()))
	if len(deleted) == 0 || view.Image().Topics.WithID(deleted[0]) != nil {
		t.Errorf("deleted: %v", deleted)
	}
}

func FuzzReplay(f *testing.F) {
	f.Add([]byte(newTopic("t", "a")), []byte(setting("\x02", "t", "x", compact("1"))))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		r := replayer{image: NewImage()}
		r.replay(0, first)
		r.replay(1, second)
		assertRoundTrip(t, r.image)
	})
}
