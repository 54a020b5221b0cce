package quorum

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"kafsck/format/kraft"
	"kafsck/format/logdir"
	"kafsck/format/state"
)

// CheckGuesses refuses a plan that was made without server.properties, and guessed otherwise than that file says.
func CheckGuesses(plan *File, dirs []*logdir.Dir, config *state.ServerProperties) error {
	if config == nil {
		return nil
	}
	node, err := plan.nodeOf(dirs)
	if err != nil {
		return err
	}
	if err := errors.Join(plan.checkKindOfQuorum(config), node.checkMetadataDisk(dirs, config)); err != nil {
		return errors.Join(err, errors.New("nothing was changed: collect every node with --config, and plan again"))
	}
	return nil
}

func (f *File) checkKindOfQuorum(config *state.ServerProperties) error {
	roles, _ := config.Setting("process.roles")
	if !strings.Contains(roles, "controller") || config.Sets(votersKey) || !config.Sets(bootstrapServersKey) {
		return nil
	}
	image, err := kraft.ReadSnapshot(f.snapshot)
	if err == nil && image.KRaftVersion == 0 {
		err = fmt.Errorf("the plan is for a static quorum, but server.properties has no %s, so no controller could be elected", votersKey)
	}
	return err
}

// checkMetadataDisk leaves a log that is already misplaced to verify.
func (n *NodeSteps) checkMetadataDisk(dirs []*logdir.Dir, config *state.ServerProperties) error {
	if len(config.Dirs) == 0 || slices.ContainsFunc(dirs, func(d *logdir.Dir) bool { return d.Metadata() != nil }) {
		return nil
	}
	wanted := config.Dirs[0]
	if own, _ := config.Setting("metadata.log.dir"); own != "" {
		wanted = config.Dirs[len(config.Dirs)-1]
	}
	planned := n.Disks[slices.IndexFunc(n.Disks, func(d DiskSteps) bool { return d.Metadata })]
	for _, d := range dirs {
		here, _ := d.FS.Stat(d.Path)
		there, _ := d.FS.Stat(wanted)
		if identity, _ := d.Meta(); os.SameFile(here, there) && identity.DirectoryID != planned.DirectoryID {
			return fmt.Errorf("the plan puts the metadata log in %s, but server.properties puts it in %s, so the node would not start", planned.Path, wanted)
		}
	}
	return nil
}
