package replica

import (
	"context"
	"io"
	"time"

	"github.com/zabra/zabra/internal/replica/disk"
	"github.com/zabra/zabra/internal/store"
	"github.com/zabra/zabra/wire"
)

// fetchRetryDelay keeps a member that cannot store a snapshot from asking without pause.
const fetchRetryDelay = time.Second

// handler is the face that a Replica shows to the network. Its readers step the
// core themselves, so an acknowledgement becomes a reply without a hand-off.
type handler Replica

func (h *handler) LinkUp(id wire.ServerID) {
	(*Replica)(h).do(func() { h.core.LinkUp(id) })
}

func (h *handler) LinkDown(id wire.ServerID, cause error) {
	(*Replica)(h).do(func() {
		h.questions.linkDown(id)
		h.core.LinkDown(id, cause)
	})
}

func (h *handler) Received(id wire.ServerID, message []byte) {
	r := (*Replica)(h)
	r.do(func() {
		if !r.takeQuestionOrAnswer(id, message) {
			r.core.Receive(id, message)
		}
	})
}

// Stream sends a snapshot: that is all that a peer opens a stream for.
func (h *handler) Stream(id wire.ServerID, stream io.ReadWriteCloser) {
	defer stream.Close()
	r := (*Replica)(h)
	var sender *disk.Sender
	r.do(func() {
		if sender = r.core.NewSender(id, stream); sender != nil {
			r.running.Add(1)
		}
	})
	if sender == nil {
		return
	}
	defer r.running.Done()
	defer context.AfterFunc(r.ctx, func() { stream.Close() })()
	if err := sender.Run(r.ctx); err != nil {
		r.do(func() { r.core.log.SendFailed(sender, err) })
	}
}

func (r *Replica) runFetch(fetch *disk.Fetch) {
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	r.running.Go(func() {
		select {
		case <-fetch.Cancelled():
			cancel()
		case <-ctx.Done():
		}
	})
	staged, err := r.stage(ctx, fetch)
	if err != nil {
		select {
		case <-time.After(fetchRetryDelay):
		case <-ctx.Done():
		}
	}
	if taken := r.do(func() { r.core.log.EndFetch(fetch, staged, err) }); !taken && staged != nil {
		staged.Abort()
	}
}

func (r *Replica) stage(ctx context.Context, fetch *disk.Fetch) (*store.Staged, error) {
	stream, err := r.network.OpenStream(ctx, fetch.Leader)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, func() { stream.Close() })()
	return fetch.Stage(stream)
}
