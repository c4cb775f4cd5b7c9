package past

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"sync/atomic"

	"github.com/zabra/zabra/wire"
)

// What each of these takes besides its path and data, with its place in a map or a growing slice.
const (
	nodeCost     = 256
	pathCost     = 64
	aclEntryCost = 64
	changeCost   = 256
	stepCost     = 320
)

const (
	// answerCopies of an answer exist while it is turned into JSON and sent.
	answerCopies = 6
	// The JSON around a name, a difference and a change.
	lineSize, differenceSize, changeSize = 8, 80, 300
)

// errMemory refuses a question that could get the member killed.
var errMemory = errors.New("it takes more memory than this member can spare")

// spareMemory is what the tree leaves of its limit, and a part of the collector's
// headroom, so that a member whose tree is full still answers.
func (r *Reader) spareMemory() int64 {
	limit := r.keeper.options.TreeLimit
	if limit == 0 {
		return math.MaxInt64
	}
	return max(limit-r.tree.Footprint(), 0) + limit/4
}

// account is an estimate of the memory behind one question.
type account struct {
	ofAll *atomic.Int64
	limit int64 // for ofAll
	// working ends with the question's turn, and answering with its request.
	working, answering int64
	// err stays once the limit has been passed. Loops look at it, and stop.
	err error
}

// hold takes a negative number for what is let go.
func (a *account) hold(bytes int) {
	a.working += int64(bytes)
	a.add(bytes)
}

// holdAnswer takes the size of some JSON.
func (a *account) holdAnswer(bytes int) {
	a.answering += int64(answerCopies * bytes)
	a.add(answerCopies * bytes)
}

func (a *account) add(bytes int) {
	if a.ofAll.Add(int64(bytes)) > a.limit && a.err == nil {
		a.err = fmt.Errorf("%w (%d MiB, for all who are asking): name a smaller subtree or fewer changes, or raise zabra.memoryLimit", errMemory, a.limit>>20)
	}
}

// keepForAnswer is for a result that refers to all that was worked on.
func (a *account) keepForAnswer() { a.working, a.answering = 0, a.answering+a.working }

// settle ends the question's turn.
func (a *account) settle(request context.Context, answered bool) {
	ofAll, answering := a.ofAll, a.answering
	if ofAll.Add(-a.working); answered {
		context.AfterFunc(request, func() { ofAll.Add(-answering) })
	} else {
		ofAll.Add(-answering)
	}
}

// sizeInJSON can be six times the length.
func sizeInJSON(text string) int {
	quoted, _ := json.Marshal(text) // A string cannot fail.
	return len(quoted)
}

// rounded allows for the allocator's size classes.
func rounded(bytes int) int { return bytes + bytes/8 }

func aclCost(acl []wire.ACL) (bytes int) {
	for _, entry := range acl {
		bytes += aclEntryCost + len(entry.Scheme) + len(entry.ID)
	}
	return bytes
}
