package conn

import (
	"math/rand/v2"

	"github.com/zabra/zabra/internal/control"
	"github.com/zabra/zabra/internal/opcode"
)

// partsSurveyed bounds the work for a large multi, whose parts are sampled in their turn.
const partsSurveyed = 32

// surveyRequest shows a request that has been taken to the survey, if one runs.
func (c *Conn) surveyRequest(r request) {
	if c.overseen == nil || c.overseen.survey == nil {
		return
	}
	survey := c.overseen.survey
	times := survey.Pick(len(r.body))
	if times == 0 {
		return
	}
	parts := 0
	for range r.parts {
		parts++
	}
	one, whole := control.Load{Requests: 1 / float64(parts)}, control.Load{}
	if r.isWrite() {
		one.Writes = 1
	} else if !opcode.Of(r.op).Is(opcode.Unlimited) {
		one.Reads = 1
	}
	whole.Add(one, float64(parts))
	whole.BytesIn = float64(requestPrefixSize + len(r.body))
	survey.CountClient(c.client(), whole, times) // What it is sent is counted as that leaves, with its events.

	oneIn := 1 + parts/partsSurveyed
	for part := range r.parts {
		if rand.N(oneIn) == 0 {
			one.BytesIn, one.BytesOut = float64(part.bytes), float64(c.replySize(part))
			whole.BytesOut += one.BytesOut * float64(oneIn)
			survey.CountPath(part.path, one, times*float64(oneIn))
		}
	}
	survey.CountOperation(r.op, whole, times)
}

func (c *Conn) surveyOutput(bytes int) {
	if survey := c.hub.overseer.load().survey; survey != nil && c.listed.Load() {
		if times := survey.Pick(bytes); times > 0 {
			survey.CountClient(c.client(), control.Load{BytesOut: float64(bytes)}, times)
		}
	}
}
