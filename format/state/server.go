package state

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
)

// ServerProperties is what a broker's server.properties says about its files.
type ServerProperties struct {
	// Dirs is the log directories, and then metadata.log.dir if that is set.
	Dirs []string
	// DefaultDir is set where the file names no log directory, so that Dirs begins with Kafka's default.
	DefaultDir bool
	// IndexInterval is log.index.interval.bytes, or nil.
	IndexInterval *int64

	settings map[string]string
}

// Setting is the value of any key, trimmed as a broker trims it. One that still
// holds a ${...} is not known, and counts as absent.
func (s ServerProperties) Setting(key string) (value string, present bool) {
	value, present = s.settings[key]
	if strings.Contains(value, "${") {
		return "", false
	}
	return value, present
}

// Sets reports whether the file has a key, even with a value that is not known.
func (s ServerProperties) Sets(key string) bool {
	_, present := s.settings[key]
	return present
}

const (
	defaultLogDir = "/tmp/kafka-logs"

	logDirsKey       = "log.dirs"
	logDirKey        = "log.dir"
	metadataDirKey   = "metadata.log.dir"
	indexIntervalKey = "log.index.interval.bytes"
)

// ParseServerProperties reads a server.properties as a broker does. It rejects one
// that the broker would read otherwise than its author meant.
func ParseServerProperties(data []byte) (config ServerProperties, err error) {
	if bytes.IndexByte(data, 0) >= 0 {
		return config, errorAt(0, "holds zero bytes, as UTF-16 does, and a broker cannot read that: save it as plain text")
	}
	file, err := loadProperties(data)
	if err != nil {
		return config, err
	}
	for _, key := range []string{logDirsKey, logDirKey, metadataDirKey, indexIntervalKey} {
		if _, hidden := file.Get("\u00ef\u00bb\u00bf" + key); hidden && !file.sets(key) {
			return config, errorAt(1, "a byte order mark hides %s from the broker: save the file without one", key)
		}
	}
	switch {
	case file.sets(logDirsKey):
		config.Dirs, err = file.dirs(logDirsKey)
	case file.sets(logDirKey):
		config.Dirs, err = file.dirs(logDirKey)
	case slices.ContainsFunc([]string{"node.id", "broker.id", "process.roles", "zookeeper.connect", metadataDirKey}, file.sets):
		config.Dirs, config.DefaultDir = []string{defaultLogDir}, true
	default:
		err = errorAt(0, "names no directory: it sets neither log.dirs nor log.dir, and nothing else marks it as a broker's file")
	}
	if err != nil {
		return ServerProperties{}, err
	}
	metadataDir, err := file.dirs(metadataDirKey)
	if err != nil {
		return ServerProperties{}, err
	}
	config.Dirs = append(config.Dirs, metadataDir...)
	config.IndexInterval, err = file.indexInterval()
	config.settings = file.settings()
	return config, err
}

func (f propertiesFile) sets(key string) bool {
	_, present := f.Get(key)
	return present
}

// setting is a value as Kafka's ConfigDef trims it.
func (f propertiesFile) setting(key string) (string, error) {
	value := trimJava(f.GetString(key, ""))
	if strings.Contains(value, "${") {
		return "", errorAt(f.lineOf(key), "%s is %s, and nothing has filled in the ${...}: use the file that the broker is started with", key, quote(value))
	}
	return value, nil
}

func (f propertiesFile) settings() map[string]string {
	all := f.Map()
	for key, value := range all {
		all[key] = trimJava(value)
	}
	return all
}

// lostBackslashes matches what Java leaves of a path such as C:\kafka\logs.
var lostBackslashes = regexp.MustCompile(`^[A-Za-z]:[^/\\]`)

func (f propertiesFile) dirs(key string) (dirs []string, err error) {
	value, err := f.setting(key)
	if err != nil || !f.sets(key) {
		return nil, err
	}
	list := []string{value}
	if key != metadataDirKey {
		list = strings.Split(value, ",")
	}
	for _, dir := range list {
		if dir = strings.Trim(dir, spaces+"\r\n"); lostBackslashes.MatchString(dir) {
			return nil, errorAt(f.lineOf(key), "%s: a backslash is an escape here, so the broker reads %s: write / or \\\\ between folders", key, quote(dir))
		} else if dir != "" {
			dirs = append(dirs, dir)
		}
	}
	if len(dirs) == 0 {
		return nil, errorAt(f.lineOf(key), "%s names no directory", key)
	}
	return dirs, nil
}

func (f propertiesFile) indexInterval() (*int64, error) {
	value, err := f.setting(indexIntervalKey)
	if err != nil || !f.sets(indexIntervalKey) {
		return nil, err
	}
	interval, ok := parseInt(value)
	if !ok || interval < 0 {
		return nil, f.reject(indexIntervalKey, "a whole number of bytes")
	}
	return new(int64(interval)), nil
}
