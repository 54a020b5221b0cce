package cmd

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"kafsck/cmd/internal/flags"
	"kafsck/cmd/internal/report"
	"kafsck/format/kraft"
	"kafsck/format/logdir"
	"kafsck/rebuild"
)

type clusterPlanOptions struct {
	nodeSource
	output, format, release                          string
	lostNodes, lostDisks, keepTopics, voters, accept []string
}

func newClusterPlanCommand(a *app) *cobra.Command {
	var o clusterPlanOptions
	cmd := &cobra.Command{
		Use:   "plan NODE... --output PLAN",
		Short: "Plan how to bring a KRaft cluster back with every record that its disks hold",
		Long: `Plans new metadata in which each partition is led by its best replica, and the
nodes that are left form a quorum. It prints what that does and loses, and changes
nothing. Give every node that is left, stopped, as log directories or inventories.

No plan is written until --accept names what it gives up:

  data-loss      what lost nodes or disks held, and forks that were acknowledged
  metadata-loss  what only a lost metadata log held; topics come from their folders
  damage         what a repair of a damaged best replica would have saved`,
		Example: `  kafsck cluster plan *.inventory --output recovery.plan
  kafsck cluster plan node2.inventory --lost-node 1,3 --accept data-loss --output recovery.plan
  kafsck cluster plan *.inventory --accept metadata-loss --release 4.4 --output recovery.plan`,
		RunE: func(cmd *cobra.Command, paths []string) error { return runClusterPlan(a, cmd, &o, paths) },
	}
	o.addFlags(cmd)
	flags.AddFormat(cmd, &o.format)
	set := cmd.Flags()
	set.StringVar(&o.output, "output", "", "the `PLAN` file to write; only an earlier plan is replaced")
	set.StringArrayVar(&o.accept, "accept", nil, "the `LIST` of losses to take: "+strings.Join(consentWords(rebuild.ClusterConsents()), ", "))
	set.StringArrayVar(&o.lostNodes, "lost-node", nil, "the `IDS` of nodes that are gone for good")
	set.StringArrayVar(&o.lostDisks, "lost-disk", nil, "the directory `IDS` of disks that are gone for good")
	set.StringVar(&o.release, "release", "", "where no metadata is left, Kafka's `RELEASE`: "+strings.Join(rebuild.ClusterReleases(), " or "))
	set.StringArrayVar(&o.voters, "voters", nil, "the new quorum, as a `LIST` of ID or ID@HOST:PORT (default: the voters that are left)")
	set.StringArrayVar(&o.keepTopics, "keep-topic-id", nil, "the topic `IDS` to keep where one name has records under two")
	return cmd
}

func runClusterPlan(a *app, cmd *cobra.Command, o *clusterPlanOptions, paths []string) error {
	options, err := o.parse()
	if err != nil {
		return fmt.Errorf("%w (see '%s --help')", err, cmd.CommandPath())
	}
	if at := slices.IndexFunc(o.lostNodes, func(list string) bool { return strings.HasSuffix(list, ",") }); at >= 0 && slices.ContainsFunc(paths, func(path string) bool { return isStrayID(a.files, path) }) {
		return fmt.Errorf("--lost-node %s: a space has cut the list short: write it as in 1,3", o.lostNodes[at])
	}
	dirs, _ := logdir.Resolve(a.files, paths...) // gather reports the errors
	if err := checkOutput(o.output, slices.DeleteFunc(dirs, func(d *logdir.Dir) bool { return d.Bare || !d.Whole }), rebuild.IsClusterPlan); err != nil {
		return err
	}
	nodes, err := o.gather(a, cmd, paths)
	if err != nil {
		return err
	}
	plan, err := rebuild.PlanCluster(nodes, options)
	if err != nil {
		return errors.Join(err, errors.New("no plan was written"))
	}
	shown := report.ClusterPlan{ClusterPlan: plan}
	if len(plan.Needs) > 0 {
		a.Fail(missingConsent(plan.Needs, options.Accept))
	} else {
		a.writing.Store(true)
		if err := rebuild.WritePrivateFile(a.ctx, o.output, plan.Bytes()); err != nil {
			return err
		}
		shown.Path = o.output
	}
	shown.Print(a.Console, o.format == flags.JSON)
	return nil
}

// isStrayID reports an argument that is a node's id, and no file.
func isStrayID(fsys logdir.FS, path string) bool {
	_, missing := fsys.Stat(path)
	_, err := parseNodeID(strings.TrimSuffix(path, ","))
	return missing != nil && err == nil
}

func missingConsent(needs, accepted []rebuild.ClusterConsent) error {
	words := strings.Join(consentWords(slices.Concat(accepted, needs)), ",")
	if slices.Contains(consentWords(needs), "damage") {
		return fmt.Errorf("no plan was written: first run the repairs that it names, and plan again. To go on without them: --accept %s", words)
	}
	return fmt.Errorf("no plan was written: to take the losses that it names, add --accept %s", words)
}

func consentWords(consents []rebuild.ClusterConsent) (words []string) {
	for _, c := range consents {
		words = append(words, string(c))
	}
	return words
}

func (o *clusterPlanOptions) parse() (options rebuild.ClusterOptions, err error) {
	if o.output == "" {
		return options, errors.New("no --output given")
	}
	var errs [6]error
	options.Accept, errs[0] = parseEach("--accept", o.accept, parseConsent)
	options.LostNodes, errs[1] = parseEach("--lost-node", o.lostNodes, parseNodeID)
	options.LostDisks, errs[2] = parseEach("--lost-disk", o.lostDisks, kraft.ParseUUID)
	options.KeepTopics, errs[3] = parseEach("--keep-topic-id", o.keepTopics, kraft.ParseUUID)
	options.Voters, errs[4] = parseEach("--voters", o.voters, rebuild.ParseVoter)
	options.Release, errs[5] = parseRelease(o.release)
	return options, errors.Join(errs[:]...)
}

// parseEach reads a flag that repeats, and whose words are separated by commas or spaces.
func parseEach[T any](flag string, lists []string, parse func(string) (T, error)) (values []T, err error) {
	for word := range strings.FieldsSeq(strings.ReplaceAll(strings.Join(lists, ","), ",", " ")) {
		value, err := parse(word)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", flag, err)
		}
		values = append(values, value)
	}
	return values, nil
}

func parseConsent(word string) (rebuild.ClusterConsent, error) {
	words, err := flags.Words(word, consentWords(rebuild.ClusterConsents()))
	return rebuild.ClusterConsent(strings.Join(words, "")), err
}

func parseNodeID(word string) (int32, error) {
	id, err := strconv.ParseUint(word, 10, 31)
	if err != nil {
		return 0, fmt.Errorf("%q is not a node's id", word)
	}
	return int32(id), nil
}

// parseRelease also takes a whole version, such as 3.9.1.
func parseRelease(word string) (string, error) {
	word = strings.TrimSpace(word)
	for _, release := range append(rebuild.ClusterReleases(), "") {
		if word == release || release != "" && strings.HasPrefix(word, release+".") {
			return release, nil
		}
	}
	return "", fmt.Errorf("--release: %q is not %s; name the latest of them that is not later than your Kafka", word, strings.Join(rebuild.ClusterReleases(), " or "))
}
