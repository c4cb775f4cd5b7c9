package kerberos

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/jcmturner/gofork/encoding/asn1"
	"github.com/jcmturner/gokrb5/v8/asn1tools"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana"
	"github.com/jcmturner/gokrb5/v8/iana/asnAppTag"
	"github.com/jcmturner/gokrb5/v8/iana/chksumtype"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/iana/msgtype"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/zabra/zabra/internal/auth/sasl"
)

// maxRemembered bounds the replay cache, which only valid tickets can fill.
const maxRemembered = 1 << 20

// Acceptor checks tickets for a service. It never talks to a KDC, and reads its
// keytab anew for each client, so keys can be rotated.
type Acceptor struct {
	keytab  string
	service Principal
	maxSkew time.Duration

	// The authenticators seen lately. gokrb5's own cache is global, and has a
	// goroutine that never ends.
	mu           sync.Mutex
	seen, before map[[sha256.Size]byte]bool
	since        time.Time
}

// NewAcceptor serves service, or every principal in the keytab if that is zero.
// Clocks may differ by maxSkew.
func NewAcceptor(keytabPath string, service Principal, maxSkew time.Duration) (*Acceptor, error) {
	if _, err := readKeytab(keytabPath, service); err != nil {
		return nil, err
	}
	return &Acceptor{keytab: keytabPath, service: service, maxSkew: maxSkew}, nil
}

// Admit names a proven client, or turns it away. The authzid is only the
// client's own word.
type Admit func(client Principal, authzid string) (name string, err error)

// Exchange starts the server's side of one authentication.
func (a *Acceptor) Exchange(admit Admit) sasl.ServerExchange {
	s := &server{acceptor: a, admit: admit}
	s.next = s.accept
	return s
}

// steps runs an exchange whose every step names the next, or none.
type steps struct{ next func([]byte) ([]byte, error) }

func (s *steps) Step(token []byte) (reply []byte, done bool, err error) {
	step := s.next
	if s.next = nil; step == nil {
		return nil, false, sasl.ErrOver
	}
	defer contain(&err, errMalformed)
	if reply, err = step(token); err != nil {
		s.next = nil
		return nil, false, err
	}
	return reply, s.next == nil, nil
}

type server struct {
	steps
	acceptor *Acceptor
	admit    Admit
	session  session
	client   Principal
	name     string
}

func (s *server) Name() string { return s.name }

func (s *server) accept(token []byte) ([]byte, error) {
	request, err := s.acceptor.verify(token)
	if err != nil {
		return nil, err
	}
	ticket, authenticator := request.Ticket.DecryptedEncPart, request.Authenticator
	s.client = Principal{ticket.CName.NameString, ticket.CRealm}
	s.session = session{key: ticket.Key, flags: sentByAcceptor, sequence: uint64(uint32(authenticator.SeqNumber))}
	if len(authenticator.SubKey.KeyValue) > 0 {
		s.session.key = authenticator.SubKey
	}
	if err := checkKey(s.session.key); err != nil {
		return nil, err
	}
	if binary.LittleEndian.Uint32(authenticator.Cksum.Checksum[20:])&gssapi.ContextFlagMutual == 0 {
		return s.offer(nil)
	}

	// With a key of our choosing, a recorded exchange is useless even against a
	// server that has not seen it.
	s.session.key.KeyValue = make([]byte, len(s.session.key.KeyValue))
	rand.Read(s.session.key.KeyValue)
	s.session.flags, s.session.sequence = sentByAcceptor|acceptorSubkey, 1
	proof := messages.EncAPRepPart{CTime: authenticator.CTime, Cusec: authenticator.Cusec, Subkey: s.session.key, SequenceNumber: 1}
	encrypted, err := seal(proof, asnAppTag.EncAPRepPart, ticket.Key, keyusage.AP_REP_ENCPART)
	if err != nil {
		return nil, err
	}
	reply, err := asn1.Marshal(messages.APRep{PVNO: iana.PVNO, MsgType: msgtype.KRB_AP_REP, EncPart: encrypted})
	s.next = s.offer
	return frame(tokenAPRep, asn1tools.AddASNAppTag(reply, asnAppTag.APREP)), err
}

func (s *server) offer([]byte) ([]byte, error) {
	s.next = s.conclude
	return s.session.sign("")
}

func (s *server) conclude(token []byte) ([]byte, error) {
	authzid, err := s.session.verify(token)
	if err != nil {
		return nil, err
	}
	name, err := s.admit(s.client, authzid)
	if err == nil {
		s.name = name
	}
	return nil, err
}

// verify returns a request that is genuine, fresh and for us.
func (a *Acceptor) verify(token []byte) (*messages.APReq, error) {
	message, err := unframe(tokenAPReq, token)
	request := new(messages.APReq)
	if err != nil || request.Unmarshal(message) != nil {
		return nil, errMalformed
	}
	service := Principal{request.Ticket.SName.NameString, request.Ticket.Realm}
	if a.service.Realm != "" && !a.service.Equal(service) {
		return nil, fmt.Errorf("GSSAPI: the ticket is for %.200q, not %s", service, a.service)
	}
	keys, err := readKeytab(a.keytab, a.service)
	if err == nil {
		request.Ticket.EncPart.KVNO = keyVersion(keys, service, request.Ticket.EncPart)
		err = request.Ticket.DecryptEncPart(keys, nil)
	}
	if err != nil {
		return nil, fmt.Errorf("GSSAPI: %w", err)
	}
	// Like Java, we do not hold a ticket to the addresses that it may list.
	var address types.HostAddress
	if listed := request.Ticket.DecryptedEncPart.CAddr; len(listed) > 0 {
		address = listed[0]
	}
	if ok, err := request.Verify(keys, a.maxSkew, address, nil); !ok {
		return nil, fmt.Errorf("GSSAPI: %w", err)
	}
	if checksum := request.Authenticator.Cksum; checksum.CksumType != chksumtype.GSSAPI || len(checksum.Checksum) < 24 {
		return nil, errMalformed
	}
	return request, a.remember(request.EncryptedAuthenticator.Cipher)
}

// remember fails for an authenticator that it has seen, for as long as the
// clock check could pass it.
func (a *Acceptor) remember(authenticator []byte) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if time.Since(a.since) > 2*a.maxSkew {
		a.seen, a.before, a.since = map[[sha256.Size]byte]bool{}, a.seen, time.Now()
	}
	switch key := sha256.Sum256(authenticator); {
	case a.seen[key] || a.before[key]:
		return errors.New("GSSAPI: the request is a replay")
	case len(a.seen) == maxRemembered:
		return errors.New("GSSAPI: too many recent logins to tell replays apart")
	default:
		a.seen[key] = true
		return nil
	}
}
