package cmd

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"kafsck/cmd/internal/flags"
	"kafsck/cmd/internal/report"
	"kafsck/format/logdir"
	"kafsck/rebuild"
	"kafsck/verify/cluster"
)

type collectOptions struct {
	source
	output, format string
}

func newClusterCollectCommand(a *app) *cobra.Command {
	var o collectOptions
	cmd := &cobra.Command{
		Use:   "collect PATH... --output FILE",
		Short: "Write one node's inventory, so that a small file travels and the data stays",
		Long: `Reads all log directories of one node, as verify does, and writes what the other
cluster commands need of them. The file holds no key or value of a user's topic. It
does hold the metadata's secrets, so its mode is 0600.

The exit code is 0 once the file is written, damage or not.`,
		Example: `  kafsck cluster collect /data1/kafka /data2/kafka --output node1.inventory
  kafsck cluster collect --config /etc/kafka/server.properties --output node1.inventory`,
		RunE: func(cmd *cobra.Command, paths []string) error { return runCollect(a, cmd, &o, paths) },
	}
	o.addFlags(cmd)
	flags.AddFormat(cmd, &o.format)
	cmd.Flags().StringVar(&o.output, "output", "", "the `FILE` to write; only an earlier inventory is replaced")
	return cmd
}

func runCollect(a *app, cmd *cobra.Command, o *collectOptions, paths []string) error {
	if o.output == "" {
		return fmt.Errorf("no --output given (see '%s --help')", cmd.CommandPath())
	}
	dirs, err := o.resolve(a, cmd, paths)
	if err == nil && a.Failed() {
		err = errors.New("no inventory was written, as it would lack a disk")
	}
	if err == nil {
		err = checkOutput(o.output, dirs, cluster.IsInventory)
	}
	if err != nil {
		return err
	}
	a.Progress.Start("collect", dirs)
	node, err := cluster.Collect(a.ctx, dirs, cluster.Options{Jobs: flags.Workers(o.jobs), Config: o.properties})
	if a.Progress.Stop(); err != nil {
		return err
	}
	content, err := node.MarshalInventory()
	if err != nil {
		return err
	}
	a.writing.Store(true)
	if err := rebuild.WritePrivateFile(a.ctx, o.output, content); err != nil {
		return err
	}
	if collected := (report.Collected{Node: node, Path: o.output, Bytes: int64(len(content))}); o.format == flags.JSON {
		collected.PrintJSON(a.Console)
	} else {
		collected.Print(a.Console)
	}
	return nil
}

// checkOutput refuses, before the long read, a file that cannot be written or
// must not be: one among a broker's own, or another kind of file that has content.
func checkOutput(path string, dirs []*logdir.Dir, replaceable func(logdir.FS, string) bool) error {
	if path == "-" {
		return errors.New("--output -: name a file, since what is written holds secrets")
	}
	folder, err := filepath.EvalSymlinks(filepath.Dir(report.Absolute(path)))
	if err != nil {
		return fmt.Errorf("--output %s: %w", path, err)
	}
	for _, dir := range dirs {
		root, _ := filepath.EvalSymlinks(report.Absolute(dir.Path))
		if inside, err := filepath.Rel(root, folder); err == nil && filepath.IsLocal(inside) {
			return fmt.Errorf("--output %s: lies inside the log directory %s, which must stay as it is", path, dir.Path)
		}
	}
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case !info.Mode().IsRegular() || info.Size() > 0 && !replaceable(logdir.Disk{}, path):
		return fmt.Errorf("--output %s: exists, and is not an earlier file of this kind: remove it, or choose another name", path)
	}
	return nil
}
