package replica

import (
	"context"
	"errors"

	"github.com/zabra/zabra/internal/feature"
	"github.com/zabra/zabra/wire"
)

// Members ask each other questions on an operator's behalf. The replica only
// carries them: they change no history, so the core knows nothing of them.

// maxAnswering bounds the questions that a member works on at once.
const maxAnswering = 64

// The reasons why Ask has no answer.
var (
	ErrNotLinked   = errors.New("it is down, frozen or cut off")
	ErrLevelTooLow = errors.New("it runs an earlier release, or zabra.maxFeatureLevel holds it or this member back")
	errNoAnswer    = errors.New("it is busy with too many questions")
)

// questions is guarded by the core lock.
type questions struct {
	numbered  uint64
	open      map[uint64]openQuestion
	answering int
}

type openQuestion struct {
	to     wire.ServerID
	settle func(answer []byte, err error)
}

// Ask has a peer's Options.Answer reply to a question.
func (r *Replica) Ask(ctx context.Context, to wire.ServerID, question []byte) ([]byte, error) {
	type result struct {
		answer []byte
		err    error
	}
	settled, number, err := make(chan result, 1), uint64(0), ErrClosed
	r.do(func() {
		q := &r.questions
		q.numbered++
		number = q.numbered
		if err = r.tellIfUnderstood(to, message{kind: msgQuestion, number: number, payload: question}); err == nil {
			q.open[number] = openQuestion{to, func(answer []byte, err error) {
				delete(q.open, number)
				settled <- result{answer, err}
			}}
		}
	})
	if err != nil {
		return nil, err
	}
	select {
	case s := <-settled:
		return s.answer, s.err
	case <-r.ctx.Done():
		return nil, ErrClosed
	case <-ctx.Done():
		r.do(func() { delete(r.questions.open, number) })
		return nil, context.Cause(ctx)
	}
}

func (r *Replica) tellIfUnderstood(to wire.ServerID, m message) error {
	switch level := r.core.env.Links.Level(to); {
	case r.core.seat != nil:
		return ErrSeated
	case level == 0:
		return ErrNotLinked
	case min(level, r.core.maxLevel()) < feature.Questions:
		return ErrLevelTooLow
	}
	r.core.peers.tell(to, m)
	return nil
}

// takeQuestionOrAnswer reports whether the message was one.
func (r *Replica) takeQuestionOrAnswer(from wire.ServerID, data []byte) bool {
	if len(data) == 0 || messageKind(data[0]) != msgQuestion && messageKind(data[0]) != msgAnswer {
		return false
	}
	m, err := decodeMessage(data)
	switch q := r.questions.open[m.number]; {
	case err != nil:
		r.core.dropIf(from, err)
	case m.kind == msgQuestion:
		r.answer(from, m)
	case q.settle == nil || q.to != from: // The asker has given up.
	case len(m.payload) == 0:
		q.settle(nil, errNoAnswer)
	default:
		q.settle(m.payload, nil)
	}
	return true
}

func (r *Replica) answer(asker wire.ServerID, question message) {
	reply := func(answer []byte) {
		_ = r.tellIfUnderstood(asker, message{kind: msgAnswer, number: question.number, payload: answer}) // It has seen the link end.
	}
	answer := r.core.options.Answer
	if answer == nil || r.questions.answering == maxAnswering {
		reply(nil)
		return
	}
	r.questions.answering++
	r.running.Go(func() {
		text := answer(r.ctx, question.payload)
		r.do(func() {
			r.questions.answering--
			reply(text)
		})
	})
}

func (q *questions) linkDown(id wire.ServerID) {
	for _, open := range q.open {
		if open.to == id {
			open.settle(nil, ErrNotLinked)
		}
	}
}
