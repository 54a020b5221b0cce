package verify

import (
	"slices"

	"kafsck/verify/internal/forecast"
)

// Code names a kind of finding. docs/findings.md explains each.
type Code string

// row is all that is known of a code. docs/findings.md is generated from the rows.
type row struct {
	// severity is "" where the forecast decides it.
	severity Severity
	// outcomes are tried in order. The last one has no traits, so one always applies.
	outcomes []rule
	// failsDisk is set where the broker refuses to start only because a log directory fails.
	// It goes on without that one if it has others.
	failsDisk bool
	remedy    Remedy
	// advice is the Fix where the remedy is no command of ours.
	advice string
	// meaning and kafkaSays are Markdown. kafkaSays is empty where Kafka is silent.
	meaning, kafkaSays string
}

// section is a part of the table, and of its page.
type section struct {
	title string
	rows  map[Code]row
}

// table has a row for every code.
var table = []section{
	{"Logs", logCodes},
	{"Indexes", indexCodes},
	{"State files", stateCodes},
	{"The node", nodeCodes},
	{"Names and leftovers", nameCodes},
	{"A cluster", clusterCodes},
}

func (c Code) row() row {
	for _, s := range table {
		if r, ok := s.rows[c]; ok {
			return r
		}
	}
	panic("verify: the table of codes has no row for " + c)
}

// rule is what Kafka does about a finding that has all of some traits.
//
// A start either leaves a segment as it is or recovers it. After a clean stop it
// recovers only those whose .index is missing or whose .txnindex is zeros. After
// a crash it also recovers all from the recovery point on.
type rule struct {
	when            forecast.Trait
	left, recovered Outcome
}

func always(outcome Outcome) []rule { return []rule{{0, outcome, outcome}} }

// overriding rules hold for every code.
var overriding = []rule{
	{forecast.KillsStart, RefusesStart, RefusesStart},
	{forecast.EndFalls, LosesData, LosesData},
	{forecast.ResetsLog, LosesData, LosesData},
}

func (r row) outcome(traits forecast.Trait, recovered bool) Outcome {
	rules, applies := overriding, func(each rule) bool { return traits.Has(each.when) }
	if !slices.ContainsFunc(rules, applies) {
		rules = r.outcomes
	}
	first := rules[slices.IndexFunc(rules, applies)]
	if recovered {
		return first.recovered
	}
	return first.left
}
