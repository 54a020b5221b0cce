package replica_test

import (
	"strings"
	"testing"

	"kafsck/verify/replica"
)

const wholeListing = `{"type":"partition","topic":"t","partition":0,"path":"t-0","logStartOffset":0,"highWatermark":9,"compacted":false}
{"type":"segment","path":"t-0/0.log","baseOffset":0}
{"type":"batch","baseOffset":0,"lastOffset":4,"count":5,"partitionLeaderEpoch":0,"crc":1,"valid":true}
{"type":"finding","path":"t-0/0.log","code":"bad-crc","severity":"error","position":100,"length":80}
{"type":"batch","path":"t-0/0.log","position":100,"baseOffset":5,"lastOffset":5,"count":1,"crc":2,"valid":false}
{"type":"batch","baseOffset":6,"lastOffset":6,"count":1,"partitionLeaderEpoch":1,"control":true,"crc":3,"valid":true}
{"type":"summary","complete":true,"batches":3}
`

func TestNoPrefixOfAListingPasses(t *testing.T) {
	for size := range len(wholeListing) + 1 {
		_, err := replica.Compare(t.Context(), listed(wholeListing), listed(wholeListing[:size]))
		if whole := size >= len(wholeListing)-len("\n"); (err == nil) != whole {
			t.Errorf("%d of %d bytes: %v", size, len(wholeListing), err)
		}
	}
}

func FuzzListing(f *testing.F) {
	f.Add(wholeListing)
	f.Add("\ufeff" + strings.ReplaceAll(wholeListing, "\n", "\r\n\r\n"))
	f.Add(strings.ReplaceAll(wholeListing, `"baseOffset":6`, `"baseOffset":2`))
	f.Fuzz(func(t *testing.T, listing string) {
		self, err := replica.Compare(t.Context(), listed(listing), listed(listing))
		if err == nil && (self.Divergence != nil || self.Unrelated != "" || self.Leader != nil || self.A.OnlyRecords() != 0) {
			t.Fatalf("it differs from itself: %+v", self)
		}
		if _, other := replica.Compare(t.Context(), listed(wholeListing), listed(listing)); (other == nil) != (err == nil) {
			t.Fatalf("beside itself: %v; beside another: %v", err, other)
		}
	})
}

func listed(listing string) replica.Source {
	return replica.Listing("listing", strings.NewReader(listing))
}
