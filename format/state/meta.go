package state

import (
	"regexp"
	"strings"

	"github.com/magiconair/properties"
)

// MetaProperties is the identity of a log directory.
type MetaProperties struct {
	Version     int32  // 0 under ZooKeeper, 1 under KRaft
	NodeID      int32  // -1 if absent
	ClusterID   string // may be absent in version 0
	DirectoryID string // absent before Kafka 3.7
}

// ParseMetaProperties reads a meta.properties. It also rejects one that names neither a cluster
// nor a node, such as an empty one: Kafka reads that, but does not start on it. Only then is the NodeID beside the error -1.
func ParseMetaProperties(data []byte) (MetaProperties, error) {
	file, err := loadProperties(data)
	if err != nil {
		return MetaProperties{}, err
	}
	meta := MetaProperties{ClusterID: file.GetString("cluster.id", "")}
	var ok bool
	version := trimJava(file.GetString("version", "0"))
	if meta.Version, ok = parseInt(version); !ok || meta.Version < 0 || meta.Version > 1 {
		return MetaProperties{}, file.reject("version", "0 or 1")
	}
	if meta.NodeID, err = file.nodeID(meta.Version); err != nil {
		return MetaProperties{}, err
	}
	if text, present := file.Get("directory.id"); present {
		if meta.DirectoryID, ok = parseID(text); !ok {
			return MetaProperties{}, file.reject("directory.id", expectedID)
		}
	}
	if _, present := file.Get("cluster.id"); !present && (meta.Version == 1 || meta.NodeID == -1) {
		return MetaProperties{NodeID: min(meta.NodeID, 0)}, file.reject("cluster.id", "the id that the directory was formatted with")
	}
	return meta, nil
}

type propertiesFile struct {
	*properties.Properties
	data []byte
}

var namelessSetting = regexp.MustCompile(`(?m)^[ \t\f]*[=:]`)

func loadProperties(data []byte) (propertiesFile, error) {
	// Unlike Java, the library trips over a continued CRLF line, an unended last line and an empty key.
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)) + "\n"
	text = namelessSetting.ReplaceAllLiteralString(text, "_=")
	loader := properties.Loader{Encoding: properties.ISO_8859_1, DisableExpansion: true}
	loaded, err := loader.LoadBytes([]byte(text))
	if err != nil {
		return propertiesFile{}, errorAt(0, "not a Java properties file: %s", quote(err.Error()))
	}
	loaded.DisableExpansion = true
	return propertiesFile{loaded, data}, nil
}

func (f propertiesFile) nodeID(version int32) (int32, error) {
	key := "node.id"
	if version == 0 {
		key = "broker.id"
	}
	text, present := f.Get(key)
	if !present && version == 0 {
		return -1, nil
	}
	id, ok := parseInt(text)
	if !ok {
		return 0, f.reject(key, "a whole number")
	}
	return id, nil
}

func (f propertiesFile) reject(key, expected string) error {
	value, present := f.Get(key)
	switch {
	case !present && strings.HasPrefix(string(f.data), byteOrderMark+key):
		return malformed(1, byteOrderMark+key, key)
	case !present:
		return errorAt(0, "%s is missing; the broker expects %s", key, expected)
	case value == "":
		return errorAt(f.lineOf(key), "%s is empty; the broker expects %s", key, expected)
	default:
		return errorAt(f.lineOf(key), "%s: %s; the broker expects %s", key, describe(value), expected)
	}
}

// lineOf returns the last line that sets key, as that one counts.
func (f propertiesFile) lineOf(key string) int {
	sets := regexp.MustCompile(`^\s*` + regexp.QuoteMeta(key) + `([\s=:]|$)`)
	last := 0
	for number, line := range lines(f.data) {
		if sets.MatchString(line) {
			last = number
		}
	}
	return last
}
