package cluster

// An inventory, version 1:
//
//	"kafsck-inventory 1\n"
//	8 bytes    the length of the next part, big-endian
//	zstd       JSON Lines: the node, and then each replica
//	zstd       the metadata, as a KRaft snapshot; absent where the node has none
//	32 bytes   SHA-256 of everything before

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"unique"

	"github.com/klauspost/compress/zstd"

	"kafsck/format/kraft"
	"kafsck/format/logdir"
	"kafsck/format/text"
)

const (
	inventoryMagic   = "kafsck-inventory "
	inventoryVersion = 1

	// The limits lie well above a node of 200,000 partitions. The first holds for the file, and for each part unpacked.
	maxInventoryBytes = 1 << 30
	maxLineBytes      = 16 << 20
	maxReplicas       = 1_000_000
	zstdWindow        = 1 << 20
)

// replicaLine is a replica with the number of its disk.
type replicaLine struct {
	DiskNumber int `json:"disk"`
	*Replica
}

// MarshalInventory returns the node's inventory. It holds the metadata's secrets.
func (n *Node) MarshalInventory() ([]byte, error) {
	image, err := n.Image()
	if err != nil {
		return nil, err
	}
	lines, err := compress(n.writeLines)
	var snapshot []byte
	if err == nil && image != nil {
		snapshot, err = compress(func(w io.Writer) error { return image.WriteSnapshot(w, 0, 0) })
	}
	data := fmt.Appendf(nil, "%s%d\n", inventoryMagic, inventoryVersion)
	data = binary.BigEndian.AppendUint64(data, uint64(len(lines)))
	data = append(append(data, lines...), snapshot...)
	sum := sha256.Sum256(data)
	return append(data, sum[:]...), err
}

func (n *Node) writeLines(w io.Writer) error {
	lines := json.NewEncoder(w)
	if err := lines.Encode(n); err != nil {
		return err
	}
	for number, disk := range n.Disks {
		for _, r := range disk.Replicas {
			if err := lines.Encode(replicaLine{number, r}); err != nil {
				return err
			}
		}
	}
	return nil
}

func compress(write func(io.Writer) error) ([]byte, error) {
	var packed bytes.Buffer
	w, err := zstd.NewWriter(&packed, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(zstdWindow))
	if err != nil {
		return nil, err
	}
	err = errors.Join(write(w), w.Close())
	return packed.Bytes(), err
}

func decompress(packed []byte, read func(io.Reader) error) error {
	r, err := zstd.NewReader(bytes.NewReader(packed), zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(8*zstdWindow))
	if err != nil {
		return err
	}
	defer r.Close()
	limited := &io.LimitedReader{R: r, N: maxInventoryBytes}
	if err = read(limited); limited.N == 0 {
		return fmt.Errorf("it unpacks to more than %s, the limit", text.Size(maxInventoryBytes))
	}
	return err
}

// ReadInventory reads a file of any version that a release has written. It
// checks all of it, but leaves the metadata in the file until [Node.Image] is called.
func ReadInventory(fsys logdir.FS, path string) (*Node, error) {
	parts, err := readParts(fsys, path)
	if err != nil {
		return nil, err
	}
	n := &Node{Inventory: path}
	if err := decompress(parts.lines, n.readLines); err != nil {
		return nil, fmt.Errorf("%s: the inventory is malformed: %w", path, err)
	}
	if sum := parts.sum; len(parts.snapshot) > 0 {
		n.loadImage = func() (*kraft.Image, error) { return readImage(fsys, path, sum) }
	}
	return n, nil
}

func readImage(fsys logdir.FS, path string, sum [sha256.Size]byte) (image *kraft.Image, err error) {
	parts, err := readParts(fsys, path)
	if err != nil {
		return nil, err
	}
	if parts.sum != sum {
		return nil, fmt.Errorf("%s: the inventory changed while it was being read", path)
	}
	err = decompress(parts.snapshot, func(r io.Reader) error {
		snapshot, err := io.ReadAll(r)
		if err == nil {
			image, err = kraft.ReadSnapshot(snapshot)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("%s: the inventory's metadata is malformed: %w", path, err)
	}
	return image, nil
}

// inventoryParts is a file whose version and checksum have been checked.
type inventoryParts struct {
	lines, snapshot []byte
	sum             [sha256.Size]byte
}

func readParts(fsys logdir.FS, path string) (parts inventoryParts, err error) {
	file, err := fsys.Open(path)
	if err != nil {
		return parts, err
	}
	defer file.Close()
	size := file.Info().Size()
	headerSize, err := checkHeader(file)
	if err == nil && size > maxInventoryBytes {
		err = fmt.Errorf("is longer than %s, the limit for an inventory", text.Size(maxInventoryBytes))
	}
	if err == nil {
		data := make([]byte, size)
		if _, err = io.ReadFull(io.NewSectionReader(file, 0, size), data); err == nil {
			parts, err = split(data, headerSize)
		}
	}
	if err != nil {
		return parts, fmt.Errorf("%s: %w", path, err)
	}
	return parts, nil
}

var errDamaged = errors.New("the inventory is damaged or cut short: copy it again as a binary file, or collect it again")

func checkHeader(file io.ReaderAt) (size int, err error) {
	start := make([]byte, len(inventoryMagic)+12)
	n, err := file.ReadAt(start, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return 0, err
	}
	line, _, _ := bytes.Cut(start[:n], []byte("\n"))
	digits, isInventory := bytes.CutPrefix(line, []byte(inventoryMagic))
	switch version, err := strconv.Atoi(string(digits)); {
	case !isInventory:
		return 0, errors.New("is no inventory, or a damaged one: give a log directory, or a file from 'kafsck cluster collect'")
	case err != nil || version < 1:
		return 0, errDamaged
	case version > inventoryVersion:
		return 0, fmt.Errorf("the inventory has version %d, and this kafsck reads up to version %d: use a newer kafsck", version, inventoryVersion)
	}
	return len(line) + 1, nil
}

func split(data []byte, headerSize int) (inventoryParts, error) {
	end := len(data) - sha256.Size
	if end < headerSize+8 || sha256.Sum256(data[:end]) != [sha256.Size]byte(data[end:]) {
		return inventoryParts{}, errDamaged
	}
	length, body := binary.BigEndian.Uint64(data[headerSize:]), data[headerSize+8:end]
	if length > uint64(len(body)) {
		return inventoryParts{}, errDamaged
	}
	return inventoryParts{body[:length], body[length:], [sha256.Size]byte(data[end:])}, nil
}

func (n *Node) readLines(r io.Reader) error {
	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, 64<<10), maxLineBytes)
	read := n.readNode
	for number := 1; lines.Scan(); number++ {
		if number-1 > maxReplicas {
			return fmt.Errorf("it has more than %s, the limit", text.Count(maxReplicas, "folder"))
		}
		if err := read(lines.Bytes()); err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
		read = n.readReplica
	}
	if lines.Err() == nil && len(n.Disks) == 0 {
		return errors.New("it describes no node")
	}
	return lines.Err()
}

func (n *Node) readNode(line []byte) error {
	if err := json.Unmarshal(line, n); err != nil {
		return err
	}
	for _, disk := range n.Disks {
		if disk == nil {
			return errors.New("a disk is null")
		}
		disk.Node = n
	}
	return nil
}

func (n *Node) readReplica(line []byte) error {
	read := replicaLine{Replica: new(Replica)}
	if err := json.Unmarshal(line, &read); err != nil {
		return err
	}
	r := read.Replica
	if read.DiskNumber < 0 || read.DiskNumber >= len(n.Disks) || !r.wellFormed() {
		return errors.New("the replica's disk, folder or offsets are impossible")
	}
	r.Topic, r.TopicID = unique.Make(r.Topic).Value(), unique.Make(r.TopicID).Value()
	r.Disk = n.Disks[read.DiskNumber]
	r.Disk.Replicas = append(r.Disk.Replicas, r)
	return nil
}

// IsInventory reports a file that begins as an inventory does, whole or not.
func IsInventory(fsys logdir.FS, path string) bool {
	file, err := fsys.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	start := make([]byte, len(inventoryMagic))
	n, _ := file.ReadAt(start, 0)
	return string(start[:n]) == inventoryMagic
}
