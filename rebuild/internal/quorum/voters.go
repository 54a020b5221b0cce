package quorum

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"kafsck/format/kraft"
	"kafsck/verify/cluster"
)

// newQuorum is the voters after the plan, and the lines of server.properties that it takes.
type newQuorum struct {
	ids      []int32
	dynamic  bool
	settings []Setting
}

// seatVoters chooses the voters, and puts those of a dynamic quorum into the image.
func seatVoters(m *members, image *kraft.Image, options *Options, said *remarks) (*newQuorum, error) {
	voters, err := chooseVoters(m, options)
	if err != nil {
		return nil, err
	}
	q := &newQuorum{dynamic: isDynamic(m, image, options)}
	if len(voters) == 0 {
		said.note(Assumed, "the quorum is static, with %s in each server.properties. If it is dynamic, plan again with --voters ID@HOST:PORT,...", votersKey)
		return q, nil
	}
	for i := range voters {
		q.ids = append(q.ids, voters[i].ID)
		voters[i].Endpoints = endpointsOf(voters[i], m, image)
	}
	if q.dynamic {
		if err := makeDynamic(voters, m); err != nil {
			return nil, err
		}
		image.KRaftVersion, image.Voters = max(image.KRaftVersion, 1), voters
	}
	if !slices.Equal(q.ids, m.oldVoters) && (len(m.oldVoters) > 0 || len(options.Voters) > 0) {
		q.settings = changedSettings(voters, q.dynamic, m)
	}
	return q, nil
}

// chooseVoters gives none where nothing names them.
func chooseVoters(m *members, options *Options) ([]kraft.Voter, error) {
	chosen := map[int32]kraft.Voter{}
	for _, v := range options.Voters {
		if chosen[v.ID] = v; m.given[v.ID] == nil {
			return nil, fmt.Errorf("--voters: node %d was not given. A new controller must be formatted first, and given like the others", v.ID)
		}
	}
	for _, n := range m.nodes {
		if len(options.Voters) == 0 && (slices.Contains(m.oldVoters, n.ID) || len(m.oldVoters) == 0 && hasRole(n, "controller")) {
			chosen[n.ID] = kraft.Voter{ID: n.ID}
		}
	}
	if len(chosen) == 0 && len(m.oldVoters) > 0 {
		return nil, errors.New("every voter is lost. Format a new controller with the same cluster id and give its directory too, " +
			"or choose a broker to be one; then name it with --voters ID@HOST:PORT")
	}
	return slices.SortedFunc(maps.Values(chosen), func(a, b kraft.Voter) int { return cmp.Compare(a.ID, b.ID) }), nil
}

// isDynamic goes by server.properties or by the operator only where the metadata does not tell.
func isDynamic(m *members, image *kraft.Image, options *Options) bool {
	if image.KRaftVersion > 0 || len(m.oldVoters) > 0 {
		return image.KRaftVersion > 0
	}
	return slices.ContainsFunc(m.nodes, func(n *cluster.Node) bool { return hasRole(n, "controller") }) ||
		slices.ContainsFunc(options.Voters, func(v kraft.Voter) bool { return len(v.Endpoints) > 0 })
}

// endpointsOf returns a voter's addresses, with the one that the other voters use first. It is nil if nothing has them.
func endpointsOf(voter kraft.Voter, m *members, image *kraft.Image) []kraft.Endpoint {
	n, listener := m.given[voter.ID], ""
	sources := [][]kraft.Endpoint{voter.Endpoints}
	for _, old := range image.Voters {
		if old.ID == voter.ID {
			sources = append(sources, old.Endpoints)
		}
		if len(old.Endpoints) > 0 {
			listener = old.Endpoints[0].Name
		}
	}
	for _, other := range m.nodes {
		sources, listener = append(sources, staticVoters(other)[voter.ID]), cmp.Or(controllerListener(other), listener)
	}
	sources = append(sources, configuredEndpoints(n), image.Controllers[voter.ID].Endpoints)
	for _, endpoints := range sources {
		if endpoints = slices.Clone(endpoints); len(endpoints) > 0 {
			at := max(slices.IndexFunc(endpoints, func(e kraft.Endpoint) bool { return e.Name == listener }), 0)
			endpoints[0], endpoints[at] = endpoints[at], endpoints[0]
			endpoints[0].Name = cmp.Or(endpoints[0].Name, listener, "CONTROLLER")
			return endpoints
		}
	}
	return nil
}

// makeDynamic gives each voter the id of the disk that it has now, which is new if it was formatted again.
func makeDynamic(voters []kraft.Voter, m *members) error {
	for i := range voters {
		v := &voters[i]
		disk, _ := metadataDisk(m.given[v.ID])
		v.DirectoryID, v.KRaftVersions = directoryIDOf(disk), kraft.SupportedFeature{Max: 1}
		if len(v.Endpoints) == 0 {
			return fmt.Errorf("nothing tells the controller address of voter %d: name every voter with --voters, each as ID@HOST:PORT", v.ID)
		}
		if v.DirectoryID == (kraft.UUID{}) {
			return fmt.Errorf("%s: has no directory.id in its meta.properties, which voter %d of a dynamic quorum needs", disk.Path, v.ID)
		}
	}
	return nil
}

func changedSettings(voters []kraft.Voter, dynamic bool, m *members) []Setting {
	key, addresses := votersKey, make([]string, len(voters))
	if dynamic {
		key = bootstrapServersKey
	}
	for i, v := range voters {
		if addresses[i] = "HOST:PORT"; len(v.Endpoints) > 0 {
			addresses[i] = v.Endpoints[0].Address()
		}
		if !dynamic {
			addresses[i] = fmt.Sprintf("%d@%s", v.ID, addresses[i])
		}
	}
	settings := []Setting{{slices.Sorted(maps.Keys(m.given)), key + "=" + strings.Join(addresses, ",")}}
	for _, v := range voters {
		if n := m.given[v.ID]; len(m.oldVoters) > 0 && !slices.Contains(m.oldVoters, v.ID) && slices.Contains(m.brokers, v.ID) && !hasRole(n, "controller") {
			settings = append(settings, promotion(n, v)...)
		}
	}
	return settings
}

// promotion makes a broker a controller too.
func promotion(n *cluster.Node, voter kraft.Voter) []Setting {
	listener := "CONTROLLER://HOST:PORT"
	if len(voter.Endpoints) > 0 {
		listener = voter.Endpoints[0].Name + "://" + voter.Endpoints[0].Address()
	}
	return []Setting{
		{[]int32{n.ID}, "process.roles=broker,controller"},
		{[]int32{n.ID}, "listeners=" + cmp.Or(n.Config["listeners"], "THOSE_IT_HAS") + "," + listener},
	}
}
