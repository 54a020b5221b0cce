//go:build kafka

package kafka

// Fetch asks to read a partition to its end.
type Fetch struct {
	Partition string `json:"folder"`
	From      int64  `json:"from"`      // one below the log start means the log start
	Committed bool   `json:"committed"` // read_committed; the end is then the last stable offset
	Bytes     int    `json:"bytes"`     // max.partition.fetch.bytes; default 1 MiB
	Unchecked bool   `json:"unchecked"` // check.crcs=false, which is librdkafka's default
}

// Reading is what a consumer got.
type Reading struct {
	Records    []Record
	Start, End int64  // the partition's range, as the consumer saw it beforehand
	Position   int64  // where the consumer stood at last
	Failure    string // what it threw, if it did
	Stuck      bool   // it kept fetching short of the end, and got no further
}

// Complete reports whether the consumer reached the end.
func (r Reading) Complete() bool { return r.Failure == "" && !r.Stuck }

// Offsets returns the offsets of the records.
func (r Reading) Offsets() []int64 {
	offsets := make([]int64, len(r.Records))
	for i, record := range r.Records {
		offsets[i] = record.Offset
	}
	return offsets
}

// Read runs the fetches at once, each with a consumer of its own, and answers in their order.
// Finding readers stuck takes about a second, however many they are.
func (c *Client) Read(fetches ...Fetch) (readings []Reading) {
	c.tb.Helper()
	c.do("read", fields{"fetches": fetches}, &readings)
	return readings
}

// ReadAll reads sound partitions from start to end. For many partitions it is far cheaper than Read.
func (c *Client) ReadAll(committed bool, partitions ...string) (records map[string][]Record) {
	c.tb.Helper()
	c.do("readAll", fields{"folders": partitions, "committed": committed}, &records)
	return records
}

// Range is a partition's log start, last stable offset and high watermark.
type Range struct{ Start, Stable, End int64 }

// Range returns the offsets of one partition.
func (c *Client) Range(partition string) Range {
	c.tb.Helper()
	return c.Ranges(partition)[partition]
}

// Ranges returns the offsets of partitions.
func (c *Client) Ranges(partitions ...string) (ranges map[string]Range) {
	c.tb.Helper()
	c.do("ranges", fields{"folders": partitions}, &ranges)
	return ranges
}

// OffsetsForTimes returns the first offset at or after each time, or -1 where there is none.
func (c *Client) OffsetsForTimes(partition string, times ...int64) (offsets []int64, err error) {
	c.tb.Helper()
	err = c.try("offsetsForTimes", fields{"folder": partition, "times": times}, &offsets)
	return offsets, err
}
