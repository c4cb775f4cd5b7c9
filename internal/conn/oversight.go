package conn

import (
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/zabra/zabra/internal/control"
	"github.com/zabra/zabra/wire"
)

// surveyTime is how long one survey of the traffic takes.
const surveyTime = time.Second

// oversight is what operators have asked for. It is replaced, never changed.
type oversight struct {
	rules  *control.Set
	survey *control.Survey
}

// overseer is the hub's part in that.
type overseer struct {
	// current is nil while there is no rule and no survey. Then loading it is all that a read pays.
	current atomic.Pointer[oversight]
	surveys singleflight.Group

	mu          sync.Mutex // guards the next two, and is taken before the tree's locks
	wanted      oversight
	rulesStored wire.Zxid // when the node of the rules last changed

	drain drain // the sweep's own
}

func (o *overseer) publish() {
	if wanted := o.wanted; wanted != (oversight{}) {
		o.current.Store(&wanted)
	} else {
		o.current.Store(nil)
	}
}

func (o *overseer) load() oversight {
	if current := o.current.Load(); current != nil {
		return *current
	}
	return oversight{}
}

// Rules puts the rules of the tree in force, if they have changed, and returns them.
func (h *Hub) Rules() *control.Set {
	o := &h.overseer
	o.mu.Lock()
	defer o.mu.Unlock()
	t := h.Tree()
	if t == nil || h.unloaded.Load() {
		return o.wanted.rules
	}
	var stored wire.Zxid
	var data []byte
	node := t.View(control.NodePath)
	if control.Stored(node) {
		stored, data = node.Stat().Mzxid, node.Data()
	}
	node.Release()
	if stored != o.rulesStored {
		rules, err := control.Decode(data)
		if err != nil {
			h.logger.Error("enforcing no limits, bans or drains", "error", err)
		}
		o.rulesStored, o.wanted.rules = stored, o.wanted.rules.Replace(rules)
		o.publish()
	}
	return o.wanted.rules
}

// Survey samples the traffic for a second. Callers that overlap share one, so none may cut it short.
func (h *Hub) Survey() *control.Survey {
	o := &h.overseer
	run := func(survey *control.Survey) {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.wanted.survey = survey
		o.publish()
	}
	shared, _, _ := o.surveys.Do("", func() (any, error) {
		survey := control.NewSurvey()
		run(survey)
		time.Sleep(surveyTime)
		run(nil)
		survey.End()
		return survey, nil
	})
	return shared.(*control.Survey)
}

// overseen is a connection's part, which it has only while there is oversight. Conn.mu guards it.
type overseen struct {
	oversight
	// bill is for these identities, under those rules.
	bill       control.Bill
	identities *identities
	pace       pace
}

// followOversight begins each Receive.
func (c *Conn) followOversight() {
	if current := c.hub.overseer.current.Load(); current != nil || c.overseen != nil {
		c.follow(current)
	}
}

func (c *Conn) follow(current *oversight) {
	if current == nil {
		if c.overseen.pace.lookedAhead == 0 {
			c.overseen = nil
			return
		}
		current = new(oversight)
	}
	if c.overseen == nil {
		c.overseen = new(overseen)
	}
	o := c.overseen
	if o.rules != current.rules {
		o.identities, o.pace.turn = nil, turn{}
	}
	o.oversight = *current
}

// dispatchOverseen is dispatch for the request that begins input.
func (c *Conn) dispatchOverseen(r request, input []byte) bool {
	o := c.overseen
	answeredEarly := r.op == wire.OpPing && o.pace.lookedAhead > 0
	if !answeredEarly && (!c.awaitTurn(r, input) || !c.dispatch(&r)) {
		return false
	}
	o.pace.passed(requestPrefixSize + len(r.body))
	c.surveyRequest(r)
	return true
}

// client may be called without Conn.mu once the connection is listed.
func (c *Conn) client() control.Client {
	return control.Client{Session: c.session, Addr: c.addr, Identities: c.identities.Load().list}
}
