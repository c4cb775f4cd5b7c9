package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// noteSeat takes what a member says while it follows ZooKeeper's leader.
func (s *serverStatus) noteSeat(answer wordFields) {
	armed, err := strconv.ParseBool(answer["Cut-over armed"])
	if err != nil {
		return
	}
	s.Armed, s.NextStep = &armed, strings.Join(strings.FieldsFunc(answer["Next step"], unicode.IsControl), " ")
}

// moveAdvice is empty unless the ensemble is mixed. The most cautious seat has the word.
func moveAdvice(rows []*serverStatus) string {
	seats := slices.DeleteFunc(slices.Clone(rows), func(s *serverStatus) bool { return s.Armed == nil })
	if len(seats) == 0 {
		return ""
	}
	cutOver := "not armed: seats are no quorum, so ZooKeeper would elect its next leader"
	if slices.ContainsFunc(seats, func(s *serverStatus) bool { return *s.Armed }) {
		cutOver = "armed: Zabra takes over for good when ZooKeeper's leader goes"
	}
	cautious := slices.IndexFunc(seats, func(s *serverStatus) bool { return strings.HasPrefix(s.NextStep, "stop nothing") })
	next := seats[max(cautious, 0)].NextStep
	if cautious < 0 && slices.ContainsFunc(rows, func(s *serverStatus) bool { return !s.serves() }) {
		next = "stop nothing until every server is serving"
	}
	return fmt.Sprintf("\nThis ensemble is moving from ZooKeeper. The cut-over is %s.\nNext: %s.\n", cutOver, next)
}
