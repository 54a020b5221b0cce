package quorum

// A plan file, version 1:
//
//	"kafsck-plan 1\n"
//	one line   JSON: a File
//	the rest   the KRaft snapshot that every node gets
//	32 bytes   SHA-256 of everything before

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"kafsck/format/kraft"
	"kafsck/format/logdir"
	"kafsck/format/text"
)

const (
	fileMagic   = "kafsck-plan "
	fileVersion = 1
	// maxFileBytes is some forty times the plan of 200,000 partitions.
	maxFileBytes = 1 << 30
)

// File is what a plan does to the nodes. docs/plan-format.md describes it.
type File struct {
	// ID is the start of the checksum.
	ID        string `json:"-"`
	ClusterID string `json:"clusterId"`
	// Offset and Epoch name the snapshot.
	Offset int64       `json:"offset"`
	Epoch  int32       `json:"epoch"`
	Voters []int32     `json:"voters"`
	Nodes  []NodeSteps `json:"nodes"`

	snapshot, encoded []byte
}

// NodeSteps is one node's part.
type NodeSteps struct {
	ID    int32       `json:"nodeId"`
	Disks []DiskSteps `json:"disks"`
}

// DiskSteps is one log directory's part. Its Path is only for messages: the ids and the fingerprint find the directory.
type DiskSteps struct {
	Path        string `json:"path"`
	DirectoryID string `json:"directoryId,omitempty"`
	Fingerprint string `json:"fingerprint"`
	// Metadata is set on the disk that gets the snapshot.
	Metadata bool       `json:"metadata,omitempty"`
	SetAside []Rename   `json:"setAside,omitempty"`
	Restore  []Rename   `json:"restore,omitempty"`
	TopicIDs []FolderID `json:"topicIds,omitempty"`
	Lower    []Ceiling  `json:"lower,omitempty"`
}

// Rename gives a partition's folder another name.
type Rename struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// FolderID is a partition.metadata to write. Its folder is made if it is not there.
type FolderID struct {
	Folder  string     `json:"folder"`
	TopicID kraft.UUID `json:"topicId"`
}

// Ceiling is the highest offset that the checkpoints may keep for a partition.
type Ceiling struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
}

// Bytes returns the file's content. It holds the metadata's secrets.
func (f *File) Bytes() []byte { return f.encoded }

// NodeIDs lists the nodes that must receive the plan.
func (f *File) NodeIDs() (ids []int32) {
	for _, n := range f.Nodes {
		ids = append(ids, n.ID)
	}
	return ids
}

func (f *File) seal() error {
	line, err := json.Marshal(f)
	data := slices.Concat(fmt.Appendf(nil, "%s%d\n", fileMagic, fileVersion), line, []byte("\n"), f.snapshot)
	sum := sha256.Sum256(data)
	f.ID, f.encoded = hex.EncodeToString(sum[:8]), append(data, sum[:]...)
	return errors.Join(err, f.validate())
}

var (
	errNoPlan  = errors.New("is no plan, or a damaged one: give a file from 'kafsck cluster plan'")
	errDamaged = errors.New("the plan is damaged or cut short: copy it again as a binary file")
)

// ReadFile reads a plan of any version that a release has written, and checks all of it.
func ReadFile(fsys logdir.FS, path string) (*File, error) {
	file, err := fsys.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	f, err := read(file, file.Info().Size())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return f, nil
}

// IsFile reports whether a file begins as a plan does.
func IsFile(fsys logdir.FS, path string) bool {
	file, err := fsys.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	start := make([]byte, len(fileMagic))
	_, err = file.ReadAt(start, 0)
	return err == nil && string(start) == fileMagic
}

func read(file io.ReaderAt, size int64) (*File, error) {
	start := make([]byte, min(size, int64(len(fileMagic)+12)))
	if _, err := io.ReadFull(io.NewSectionReader(file, 0, size), start); err != nil {
		return nil, err
	}
	if err := checkVersion(string(start)); err != nil {
		return nil, err
	}
	if size > maxFileBytes {
		return nil, fmt.Errorf("is longer than %s, the limit for a plan", text.Size(maxFileBytes))
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(io.NewSectionReader(file, 0, size), data); err != nil {
		return nil, err
	}
	return decode(data)
}

func checkVersion(start string) error {
	line, _, _ := strings.Cut(start, "\n")
	digits, isPlan := strings.CutPrefix(line, fileMagic)
	switch version, err := strconv.Atoi(digits); {
	case !isPlan:
		return errNoPlan
	case err != nil || version < 1:
		return errDamaged
	case version > fileVersion:
		return fmt.Errorf("the plan has version %d, and this kafsck reads up to version %d: use a newer kafsck", version, fileVersion)
	}
	return nil
}

func decode(data []byte) (*File, error) {
	end := len(data) - sha256.Size
	if end < 0 || sha256.Sum256(data[:end]) != [sha256.Size]byte(data[end:]) {
		return nil, errDamaged
	}
	_, body, _ := bytes.Cut(data[:end], []byte("\n"))
	line, snapshot, _ := bytes.Cut(body, []byte("\n"))
	f := &File{ID: hex.EncodeToString(data[end : end+8]), snapshot: snapshot, encoded: data}
	fields := json.NewDecoder(bytes.NewReader(line))
	fields.DisallowUnknownFields() // a step that is not understood must not be passed over
	err := fields.Decode(f)
	if err == nil {
		_, err = kraft.ReadSnapshot(snapshot)
	}
	if err = errors.Join(err, f.validate()); err != nil {
		return nil, fmt.Errorf("the plan is malformed: %w", err)
	}
	return f, nil
}

func (f *File) validate() error {
	if f.Offset <= 0 || f.Epoch <= 0 {
		return errors.New("its offset and its epoch must be above 0")
	}
	for _, n := range f.Nodes {
		homes := 0
		for _, disk := range n.Disks {
			if err := disk.validate(); err != nil {
				return fmt.Errorf("node %d: %w", n.ID, err)
			}
			if disk.Metadata {
				homes++
			}
		}
		if homes != 1 {
			return fmt.Errorf("node %d has %d disks for the metadata log", n.ID, homes)
		}
	}
	return nil
}

func (d *DiskSteps) validate() error {
	var folders []string
	for _, rename := range slices.Concat(d.SetAside, d.Restore) {
		folders = append(folders, rename.From, rename.To)
	}
	for _, id := range d.TopicIDs {
		folders = append(folders, id.Folder)
	}
	for _, name := range folders {
		if strings.ContainsAny(name, "/\\\x00") || !strings.Contains(name, "-") || strings.HasPrefix(name, logdir.MetadataTopic+"-") {
			return fmt.Errorf("%q is not a partition's folder inside the node", name)
		}
	}
	if slices.ContainsFunc(d.Lower, func(c Ceiling) bool { return c.Offset < 0 }) {
		return errors.New("a checkpoint would be lowered below 0")
	}
	return nil
}
