package quorum

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"kafsck/format/kraft"
	"kafsck/verify/cluster"
)

const (
	votersKey           = "controller.quorum.voters"
	bootstrapServersKey = "controller.quorum.bootstrap.servers"
)

var voterPattern = regexp.MustCompile(`^(\d{1,9})(?:@(?:([\w-]+)://)?\[?([\w.:%-]+)\]?:(\d{1,5}))?$`)

// ParseVoter reads ID, ID@HOST:PORT or ID@LISTENER://HOST:PORT.
func ParseVoter(word string) (kraft.Voter, error) {
	match := voterPattern.FindStringSubmatch(strings.TrimSpace(word))
	if match == nil {
		return kraft.Voter{}, fmt.Errorf("%q is not ID, ID@HOST:PORT or ID@LISTENER://HOST:PORT", word)
	}
	id, _ := strconv.Atoi(match[1]) // the pattern leaves only digits
	port, _ := strconv.Atoi(match[4])
	voter := kraft.Voter{ID: int32(id)}
	if match[3] == "" {
		return voter, nil
	}
	if port == 0 || port > 65535 {
		return voter, fmt.Errorf("%q has no port between 1 and 65535", word)
	}
	voter.Endpoints = []kraft.Endpoint{{Name: strings.ToUpper(match[2]), Host: match[3], Port: port}}
	return voter, nil
}

// listSetting is empty where the node was collected without its server.properties.
func listSetting(n *cluster.Node, key string) (items []string) {
	for item := range strings.SplitSeq(n.Config[key], ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

func hasRole(n *cluster.Node, role string) bool {
	return slices.Contains(listSetting(n, "process.roles"), role)
}

// staticVoters reads controller.quorum.voters. Its endpoints have no listener's name.
func staticVoters(n *cluster.Node) map[int32][]kraft.Endpoint {
	voters := map[int32][]kraft.Endpoint{}
	for _, word := range listSetting(n, votersKey) {
		if v, err := ParseVoter(word); err == nil {
			voters[v.ID] = v.Endpoints
		}
	}
	return voters
}

// controllerListener is the listener by which voters reach each other, or "".
func controllerListener(n *cluster.Node) string {
	if names := listSetting(n, "controller.listener.names"); len(names) > 0 {
		return strings.ToUpper(names[0])
	}
	return ""
}

// configuredEndpoints finds a controller's address among its listeners. One that is bound to every interface gives none.
func configuredEndpoints(n *cluster.Node) []kraft.Endpoint {
	for _, listener := range append(listSetting(n, "advertised.listeners"), listSetting(n, "listeners")...) {
		v, err := ParseVoter("0@" + listener)
		if err == nil && v.Endpoints[0].Name == controllerListener(n) && strings.Trim(v.Endpoints[0].Host, "0.:") != "" {
			return v.Endpoints
		}
	}
	return nil
}

// metadataDisk is where the node keeps its metadata log. Without the log or
// server.properties to tell, it is the first disk, and that is a guess if there are several.
func metadataDisk(n *cluster.Node) (disk *cluster.Disk, guessed bool) {
	if disk = n.MetadataDisk(); disk != nil {
		return disk, false
	}
	paths := slices.Concat(listSetting(n, "metadata.log.dir"), listSetting(n, "log.dirs"), listSetting(n, "log.dir"))
	for _, disk := range n.Disks {
		if len(paths) > 0 && disk.Path == filepath.Clean(paths[0]) {
			return disk, false
		}
	}
	return n.Disks[0], len(n.Disks) > 1
}
