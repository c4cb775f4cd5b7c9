package conn

import (
	"slices"

	"github.com/zabra/zabra/internal/auth"
	"github.com/zabra/zabra/wire"
)

// identityBytesEach is the mean size that a connection's identities may have.
// They travel with each of its writes, so their number alone is no bound.
const identityBytesEach = 256

// ensembleScheme proves nothing about the client, which only checks whom it has reached.
const ensembleScheme = "ensemble"

// identities is who a connection is. It is replaced, never changed.
type identities struct {
	list    []auth.Identity
	encoded []byte
	// sufficient is set if the server requires no scheme, or one that is among them.
	sufficient bool
}

func (c *Conn) peer() auth.Peer { return auth.Peer{Addr: c.addr, TLS: c.link.TLS()} }

func (c *Conn) may(want wire.Perm, acl []wire.ACL) bool {
	return c.hub.options.Auth.Allowed(acl, want, c.identities.Load().list)
}

// HasRequiredScheme reports whether a client with these identities may make requests.
func (h *Hub) HasRequiredScheme(ids []auth.Identity) bool {
	required := h.options.RequiredSchemes
	return len(required) == 0 || slices.ContainsFunc(ids, func(id auth.Identity) bool { return slices.Contains(required, id.Scheme) })
}

func (c *Conn) setIdentities(list []auth.Identity) {
	c.identities.Store(&identities{list, auth.AppendIdentities(nil, list), c.hub.HasRequiredScheme(list)})
}

// addIdentities reports false if the connection would have too many, or one that is banned.
func (c *Conn) addIdentities(proved []auth.Identity) bool {
	list := slices.Clone(c.identities.Load().list)
	for _, id := range proved {
		if !slices.Contains(list, id) {
			list = append(list, id)
		}
	}
	limit := c.hub.options.Limits.Identities
	if len(list) > limit.Value || len(auth.AppendIdentities(nil, list)) > limit.Value*identityBytesEach {
		c.logLimit(limit, "closing a client that has too many identities, or too long ones")
		return false
	}
	if c.isBanned(c.hub.overseer.load().rules, list) {
		return false
	}
	c.setIdentities(list)
	return true
}

// beginAuthReply has no zxid, as in ZooKeeper.
func (c *Conn) beginAuthReply(xid wire.Xid, code wire.Code) (b []byte, start int) {
	if code != wire.OK {
		c.hub.incidents.authFailed.Add(1)
	}
	return wire.BeginReply(c.out.begin(), xid, 0, code)
}

func (c *Conn) addAuth(r request) (keepOpen bool) {
	d := wire.NewDecoder(r.body)
	d.Int32() // the type, which nobody uses
	scheme, credentials := d.Text(), d.Buffer()
	if d.Err() != nil {
		c.log().Warn("closing a client that sent a malformed auth packet")
		return false
	}
	code := wire.OK
	if !c.authenticate(scheme, credentials) {
		code = wire.ErrAuthFailed
	}
	c.endReply(c.beginAuthReply(r.xid, code))
	return code == wire.OK
}

func (c *Conn) authenticate(scheme string, credentials []byte) bool {
	options := &c.hub.options
	if scheme == ensembleScheme && options.IsOurEnsemble != nil {
		ours := options.IsOurEnsemble(string(credentials))
		if ours {
			c.hub.incidents.ensembleMatches.Add(1)
		} else {
			c.hub.incidents.ensembleMismatches.Add(1)
			c.log().Warn("closing a client that expects another ensemble")
		}
		return ours
	}
	proved, err := options.Auth.Authenticate(scheme, c.peer(), credentials)
	if err != nil {
		c.log().Warn("closing a client that failed to authenticate", "scheme", loggable(scheme), "cause", loggable(err.Error()))
		return false
	}
	return c.addIdentities(proved)
}

func (c *Conn) stepSASL(r request) (keepOpen bool) {
	options := &c.hub.options
	token, proved, ok := c.nextSASLToken(r.body)
	code := wire.OK
	switch {
	case proved != nil && !c.addIdentities(proved):
		token, code = nil, wire.ErrAuthFailed // The token would tell a banned client that its password is right.
	case ok:
	case slices.Contains(options.RequiredSchemes, auth.SchemeSASL):
		code = wire.ErrAuthRequired
	case !options.AllowFailedSASL:
		code = wire.ErrAuthFailed
	}
	b, start := c.beginAuthReply(r.xid, code)
	c.endReply(wire.AppendBuffer(b, token), start) // Clients read a token even after an error.
	return code == wire.OK
}

// nextSASLToken runs in the connection's one background job, which owns c.sasl.
func (c *Conn) nextSASLToken(body []byte) (token []byte, proved []auth.Identity, ok bool) {
	options := &c.hub.options
	if options.SASL == nil {
		return nil, nil, true
	}
	if c.sasl == nil {
		c.sasl = options.SASL()
	}
	d := wire.NewDecoder(body)
	token, done, err := c.sasl.Step(d.Buffer())
	if err != nil {
		c.log().Warn("a client failed SASL authentication", "cause", loggable(err.Error()))
		return nil, nil, false
	}
	if done {
		proved = options.Auth.SASLIdentities(c.sasl.Name())
	}
	return token, proved, true
}

func (c *Conn) refuseUnauthenticated(r *request) {
	c.log().Warn("closing a client that made a request before authenticating", "required", c.hub.options.RequiredSchemes)
	c.endReply(c.beginAuthReply(r.xid, wire.ErrAuthRequired))
	c.finishLocked()
}

func (c *Conn) whoAmI(r request) bool {
	ids := c.identities.Load().list
	b, start := c.beginReply(r.xid, wire.OK)
	b = wire.AppendInt32(b, int32(len(ids)))
	for _, id := range ids {
		b = wire.AppendString(wire.AppendString(b, id.Scheme), id.Name())
	}
	c.endReply(b, start)
	return true
}
