package dump

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"kafsck/format/broker"
	"kafsck/format/logdir"
	"kafsck/format/text"
)

// target is what a path stands for: a file, a partition's folder or an error.
type target struct {
	file      *file             // nil for a folder
	name      logdir.Name       // of the file, or of what it links to
	partition *logdir.Partition // nil for a file that is in none
}

// finder turns paths into files. It lists each folder once, however many of its files are named.
type finder struct {
	fsys    logdir.FS
	options Options
	targets []target
	parents map[string]*logdir.Partition // of named files, by the folder's real path
	views   map[dirKey]*broker.Dir
	folders map[*logdir.Partition]*folder
}

type dirKey struct {
	path string
	bare bool
}

func keyOf(d *logdir.Dir) dirKey { return dirKey{d.Path, d.Bare} }

func findFiles(fsys logdir.FS, paths []string, options Options) (files []*file) {
	n := &finder{
		fsys: fsys, options: options,
		parents: map[string]*logdir.Partition{}, views: map[dirKey]*broker.Dir{}, folders: map[*logdir.Partition]*folder{},
	}
	for _, path := range paths {
		n.resolve(path)
	}
	files = n.keepTopics()
	n.openViews()
	replicas := n.replicaSets()
	if repeated := countRepeated(replicas); repeated > 0 && !options.BestReplica && (options.Search.Active() || options.Count) {
		files = append(files, &file{note: "found more than one folder for " + text.Count(repeated, "partition") + ", so records may come twice; --best-replica takes each partition once"})
	}
	if options.BestReplica {
		files = append(files, notesOnAbsentPartitions(replicas, options.Search.Topics)...)
	}
	for _, t := range n.targets {
		if t.file != nil {
			files = append(files, n.place(t))
		} else {
			files = append(files, n.expand(t.partition, replicas)...)
		}
	}
	if options.AsKafka && options.Format == Text {
		ignoreAsKafka(files)
	}
	return files
}

func (n *finder) resolve(path string) {
	// Java's File, whose spelling Kafka prints, drops the extra slashes.
	if path = repeatedSlashes.ReplaceAllString(path, "/"); len(path) > 1 {
		path = strings.TrimSuffix(path, "/")
	}
	switch info, err := n.fsys.Stat(path); {
	case err != nil:
		n.targets = append(n.targets, target{file: &file{path: path, err: err}})
	case info.IsDir():
		n.resolveFolder(path)
	default:
		n.targets = append(n.targets, n.resolveFile(path))
	}
}

func (n *finder) resolveFile(path string) target {
	t := target{file: parseFile(path)}
	linkedTo, err := filepath.EvalSymlinks(path)
	if err == nil && (t.file.kind == "" || t.file.err != nil) {
		if linked := parseFile(linkedTo); linked.kind != "" && linked.err == nil {
			t.file, linked.path = linked, path
		}
	}
	name, numbered := logdir.ParseName(filepath.Base(linkedTo))
	if !numbered || t.file.err != nil {
		return t
	}
	parent := filepath.Dir(linkedTo)
	if _, known := n.parents[parent]; !known {
		n.parents[parent] = nil
		// A file can be read without its folder, so errors here cost only the context.
		if dirs, _ := logdir.Resolve(n.fsys, path); len(dirs) == 1 {
			n.parents[parent] = dirs[0].Partitions[0]
		}
	}
	t.name, t.partition = name, n.parents[parent]
	return t
}

func (n *finder) resolveFolder(path string) {
	dirs, errs := logdir.Resolve(n.fsys, path)
	for _, err := range errs {
		if !n.options.AllowEmpty || !errors.Is(err, logdir.ErrEmpty) {
			n.targets = append(n.targets, target{file: &file{err: err}})
		}
	}
	for _, dir := range dirs {
		for _, p := range dir.Partitions {
			n.targets = append(n.targets, target{partition: p})
		}
	}
}

// keepTopics drops what the search's topics rule out, and returns a note for each topic that is not there.
func (n *finder) keepTopics() (notes []*file) {
	topics, found, folders := n.options.Search.Topics, map[string]bool{}, map[string]bool{}
	if len(topics) == 0 {
		return nil
	}
	n.targets = slices.DeleteFunc(n.targets, func(t target) bool {
		if t.partition == nil {
			return t.file.err == nil
		}
		found[t.partition.Topic], folders[t.partition.Name] = true, true
		return !slices.Contains(topics, t.partition.Topic)
	})
	for _, topic := range topics {
		switch {
		case found[topic]:
		case folders[topic]:
			notes = append(notes, &file{note: text.Quote(topic) + " is a partition, not a topic: give its folder as PATH"})
		default:
			notes = append(notes, &file{note: "no partition of the topic " + text.Quote(topic) + " is there"})
		}
	}
	return notes
}

// openViews opens all the directories together, so that the disks of one node share its metadata.
func (n *finder) openViews() {
	var dirs []*logdir.Dir
	for _, t := range n.targets {
		if t.partition == nil {
			continue
		}
		if _, known := n.views[keyOf(t.partition.Dir)]; !known {
			n.views[keyOf(t.partition.Dir)], dirs = nil, append(dirs, t.partition.Dir)
		}
	}
	for _, view := range broker.Open(dirs, broker.Options{}) {
		n.views[keyOf(view.Dir)] = view
	}
}

func (n *finder) view(p *logdir.Partition) *broker.Partition {
	return n.views[keyOf(p.Dir)].Partition(p)
}

// place tells a named file its folder, and its segment if it is part of one.
func (n *finder) place(t target) *file {
	f := t.file
	if t.partition == nil {
		return f
	}
	if _, known := n.folders[t.partition]; !known {
		n.folders[t.partition] = nil
		if log, _ := n.view(t.partition).Load(); log != nil { // an error costs only the context
			n.folders[t.partition] = &folder{Log: log}
		}
	}
	if f.folder = n.folders[t.partition]; f.folder != nil && t.name.Kind != logdir.KRaftSnapshot && t.name.Offset == f.base {
		f.next, f.segment = f.folder.after(t.name)
	}
	return f
}

func (n *finder) replicaSets() map[partitionID][]*broker.Partition {
	sets := map[partitionID][]*broker.Partition{}
	for _, t := range n.targets {
		if p := t.partition; t.file == nil && p.Topic != "" {
			sets[idOf(p)] = append(sets[idOf(p)], n.view(p))
		}
	}
	return sets
}

func countRepeated(sets map[partitionID][]*broker.Partition) (count int) {
	for _, replicas := range sets {
		if len(replicas) > 1 {
			count++
		}
	}
	return count
}

// expand returns the files that a folder stands for. With BestReplica, a
// partition's first folder stands for the best of them, and the others for nothing.
func (n *finder) expand(p *logdir.Partition, sets map[partitionID][]*broker.Partition) []*file {
	replicas := sets[idOf(p)]
	switch {
	case len(replicas) < 2 || !n.options.BestReplica:
		log, err := n.view(p).Load()
		return n.filesOf(log, nil, err)
	case replicas[0].Partition != p:
		return nil
	}
	logs, loadErr := loadCandidates(replicas)
	if err := sameTopic(logs); err != nil || len(logs) == 0 {
		return []*file{{err: errors.Join(loadErr, err)}}
	}
	best, err := bestOf(logs)
	return n.filesOf(best, logs, errors.Join(loadErr, err))
}

func (n *finder) filesOf(log *broker.Log, replicas []*broker.Log, err error) []*file {
	if log == nil {
		return []*file{{err: err}}
	}
	kinds := []logdir.Kind{logdir.Log}
	if n.options.IndexSanityCheck || n.options.VerifyIndexOnly {
		kinds = []logdir.Kind{logdir.OffsetIndex, logdir.TimeIndex}
	}
	f := &folder{Log: log, whole: true, replicas: replicas}
	return append([]*file{{folder: f, err: err}}, f.files(kinds...)...)
}

// ignoreAsKafka passes over what Kafka's tool would, unless that is all there is.
func ignoreAsKafka(files []*file) {
	if !slices.ContainsFunc(files, func(f *file) bool { return !f.ignoredByKafka() }) {
		return
	}
	for _, f := range files {
		if f.ignoredByKafka() {
			f.kind = ""
		}
	}
}
