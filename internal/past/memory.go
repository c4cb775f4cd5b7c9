package past

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"

	"github.com/zabra/zabra/wire"
)

// What each of these takes besides its path and data, with its place in a map or a growing slice.
const (
	nodeCost     = 256
	liveNodeCost = 128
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

func (k *Keeper) memory() int64 { return k.asking.memory.Load() + k.undoing.memory.Load() }

// account is an estimate of the memory behind one question.
type account struct {
	keeper *Keeper
	turn   *turn
	spare  int64
	// working ends with the question's turn, and answering with its Reader.
	working, answering int64
	// err stays once a limit would have been passed, and nothing more is counted. Loops look at it, and stop.
	err error
}

// hold takes a negative number for what is let go.
func (a *account) hold(bytes int) { a.take(&a.working, int64(bytes)) }

// holdAnswer takes the size of some JSON.
func (a *account) holdAnswer(bytes int) { a.take(&a.answering, answerCopies*int64(bytes)) }

// holdName takes a name or a path that the answer lists.
func (a *account) holdName(name string) { a.holdAnswer(lineSize + sizeInJSON(name)) }

func (a *account) take(part *int64, bytes int64) {
	if a.err != nil {
		return
	}
	limit := a.spare / a.turn.memoryShare
	if bytes > 0 && (a.turn.memory.Load()+bytes > limit || a.keeper.memory()+bytes > a.spare) {
		remedy := "name a smaller subtree or fewer changes"
		if a.working+a.answering+bytes < limit/2 {
			remedy = "other questions or an undo hold most of it, so ask again later"
		}
		a.err = fmt.Errorf("%w (%d MiB): %s, or raise zabra.memoryLimit", errMemory, limit>>20, remedy)
		return
	}
	a.add(part, bytes)
}

func (a *account) add(part *int64, bytes int64) {
	*part += bytes
	a.turn.memory.Add(bytes)
}

// keepForAnswer is for a result that refers to all that was worked on.
func (a *account) keepForAnswer() { a.working, a.answering = 0, a.answering+a.working }

func (a *account) release(part *int64) {
	if *part != 0 {
		a.add(part, -*part)
	}
}

// Close is called once the answer has been sent. Its memory counts until then.
func (r *Reader) Close() { r.memory.release(&r.memory.answering) }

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
