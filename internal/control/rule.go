// Package control is how operators see and stop clients: the rules that limit,
// ban and drain, their enforcement on one member, the survey of traffic, and the
// reports that the admin port gives of them.
//
// The rules are the data of one node, so they are replicated, backed up and
// restored like any other, and no file format knows of them.
package control

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zabra/zabra/tree"
)

const (
	// NodePath exists only while there is a rule.
	NodePath = tree.SystemPath + "/zabra-rules"
	// NodeVersion marks the node as the server's. No client can give a node this version,
	// so one that a client made there under ZooKeeper or an earlier release holds no rules.
	NodeVersion = -1

	// MaxRules keeps the node well below the size that ZooKeeper could load.
	MaxRules = 256
	// The bounds of a rate.
	leastOperations, leastBytes, mostOfAny = 0.01, 1024, 1e12
)

// Kind is what a rule does.
type Kind string

// The kinds.
const (
	Limit Kind = "limit"
	Ban   Kind = "ban"
	Drain Kind = "drain"
)

// Rule is an operator's standing order. There is at most one of each kind for a target.
type Rule struct {
	Kind Kind `json:"kind"`
	// Target is as a Target prints, or the id of the member to drain.
	Target string `json:"target"`
	// The rates of a limit, for each second and each member. 0 is no limit.
	Reads  float64 `json:"reads,omitempty"`
	Writes float64 `json:"writes,omitempty"`
	Bytes  float64 `json:"bytes,omitempty"`
	// Since and Until are milliseconds since 1970. Until is when a ban lapses, if it
	// does, or when a drain is to have moved its last client.
	Since int64 `json:"since"`
	Until int64 `json:"until,omitempty"`
}

// CheckRates refuses a limit that limits nothing, or that would stop a client for good.
func (r *Rule) CheckRates() error {
	within := func(rate, least float64) bool { return rate == 0 || rate >= least && rate <= mostOfAny }
	switch {
	case !within(r.Reads, leastOperations) || !within(r.Writes, leastOperations):
		return fmt.Errorf("reads and writes must be from %g to %g a second; a ban stops a client altogether", leastOperations, mostOfAny)
	case !within(r.Bytes, leastBytes):
		return fmt.Errorf("bytes must be from %d to %g a second", leastBytes, mostOfAny)
	case r.Reads == 0 && r.Writes == 0 && r.Bytes == 0:
		return errors.New("a limit needs a rate above 0 for reads, writes or bytes")
	}
	return nil
}

// Terms says in words what the rule does to its target.
func (r *Rule) Terms() string {
	switch {
	case r.Kind == Drain:
		return fmt.Sprint("over ", time.Duration(r.Until-r.Since)*time.Millisecond)
	case r.Kind == Ban && r.Until == 0:
		return "for good"
	case r.Kind == Ban:
		return "until " + time.UnixMilli(r.Until).UTC().Format(time.RFC3339)
	}
	var rates []string
	for i, rate := range []float64{r.Reads, r.Writes, r.Bytes} {
		if rate > 0 {
			rates = append(rates, strconv.FormatFloat(rate, 'f', -1, 64)+[]string{" reads", " writes", " bytes"}[i])
		}
	}
	return strings.Join(rates, ", ") + " a second on each member"
}

// Lapsed reports whether the rule is a ban whose time is over.
func (r *Rule) Lapsed(now time.Time) bool {
	return r.Kind == Ban && r.Until != 0 && now.UnixMilli() >= r.Until
}

// Rules are in the order in which they were set.
type Rules []Rule

// Stored reports whether a view of NodePath shows the server's own node.
func Stored(node tree.View) bool { return node.Exists() && node.Stat().Version == NodeVersion }

// Decode reads the node's data.
func Decode(data []byte) (rules Rules, err error) {
	if len(data) > 0 {
		if err := json.Unmarshal(data, &rules); err != nil {
			return nil, fmt.Errorf("%s is malformed: %w", NodePath, err)
		}
	}
	return rules, nil
}

// Encode gives nil for no rules.
func (rules Rules) Encode() ([]byte, error) {
	if len(rules) == 0 {
		return nil, nil
	}
	return json.Marshal(rules)
}

// Has reports whether there is such a rule.
func (rules Rules) Has(kind Kind, target string) bool {
	return len(rules.Without(kind, target)) < len(rules)
}

// Without returns a copy that lacks such a rule.
func (rules Rules) Without(kind Kind, target string) Rules {
	return slices.DeleteFunc(slices.Clone(rules), func(r Rule) bool { return r.Kind == kind && r.Target == target })
}

// With returns a copy in which rule replaces any other of its kind and target.
func (rules Rules) With(rule Rule) (Rules, error) {
	others := rules.Without(rule.Kind, rule.Target)
	if len(others) >= MaxRules {
		return nil, fmt.Errorf("there are %d rules already; remove one, or use one for a whole network or subtree", MaxRules)
	}
	return append(others, rule), nil
}
