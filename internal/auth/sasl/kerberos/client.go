package kerberos

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/chksumtype"
	"github.com/jcmturner/gokrb5/v8/iana/flags"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/iana/nametype"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/zabra/zabra/internal/auth/sasl"
)

// ticketReuse is how long a ticket, or a failure to get one, spares the KDC.
const ticketReuse = 10 * time.Second

// Initiator proves a principal to services, with tickets that it gets from the KDC.
type Initiator struct {
	keytab  string
	self    Principal
	config  *config.Config
	tickets sync.Map // service name to *credential
}

type credential struct {
	mu      sync.Mutex
	ticket  messages.Ticket
	key     types.EncryptionKey
	err     error // set only while there has never been a ticket
	fetched time.Time
}

// NewInitiator checks that the keytab has a key for self.
func NewInitiator(keytabPath string, self Principal, config *config.Config) (*Initiator, error) {
	if _, err := readKeytab(keytabPath, self); err != nil {
		return nil, err
	}
	return &Initiator{keytab: keytabPath, self: self, config: config}, nil
}

// Exchange starts the client's side of an authentication to a service such as
// "zkquorum/host". Its first step may wait for the KDC. The service must prove
// itself too.
func (i *Initiator) Exchange(service, authzid string) sasl.Exchange {
	c := &initiation{self: i.self, authzid: authzid}
	c.next = func([]byte) ([]byte, error) {
		ticket, key, err := i.ticket(service)
		if err != nil {
			return nil, fmt.Errorf("GSSAPI: no ticket for %s: %w", service, err)
		}
		return c.request(ticket, key)
	}
	return c
}

// ticket keeps to an old ticket while the KDC is out of reach: it may be good still.
func (i *Initiator) ticket(service string) (messages.Ticket, types.EncryptionKey, error) {
	entry, _ := i.tickets.LoadOrStore(service, new(credential))
	held := entry.(*credential)
	held.mu.Lock()
	defer held.mu.Unlock()
	if time.Since(held.fetched) > ticketReuse {
		if ticket, key, err := i.fetch(service); err == nil || held.key.KeyValue == nil {
			held.ticket, held.key, held.err = ticket, key, err
		}
		held.fetched = time.Now()
	}
	return held.ticket, held.key, held.err
}

func (i *Initiator) fetch(service string) (messages.Ticket, types.EncryptionKey, error) {
	login, err := i.logIn()
	if err != nil {
		return messages.Ticket{}, types.EncryptionKey{}, err
	}
	defer login.Destroy()
	return login.GetServiceTicket(service)
}

// logIn takes the highest version of a key for the one that the KDC names, if the keytab lacks that.
func (i *Initiator) logIn() (*client.Client, error) {
	keys, err := readKeytab(i.keytab, i.self)
	if err != nil {
		return nil, err
	}
	login := client.NewWithKeytab(strings.Join(i.self.Parts, "/"), i.self.Realm, keys, i.config, client.DisablePAFXFAST(true))
	if err = login.Login(); err == nil {
		return login, nil
	}
	// gokrb5 tells which key it missed only in the text of its error.
	var missed types.EncryptedData
	_, text, _ := strings.Cut(err.Error(), " kvno: ")
	if _, notMissed := fmt.Sscanf(text, "%d etype: %d", &missed.KVNO, &missed.EType); notMissed != nil {
		return nil, err
	}
	highest := keyVersion(keys, i.self, missed)
	for n := range keys.Entries {
		if entry := &keys.Entries[n]; int(entry.KVNO) == highest {
			entry.KVNO = uint32(missed.KVNO)
		}
	}
	return login, login.Login()
}

type initiation struct {
	steps
	self          Principal
	authzid       string
	authenticator types.Authenticator
	session       session
}

func (c *initiation) request(ticket messages.Ticket, key types.EncryptionKey) (token []byte, err error) {
	name := types.PrincipalName{NameType: nametype.KRB_NT_PRINCIPAL, NameString: c.self.Parts}
	if c.authenticator, err = types.NewAuthenticator(c.self.Realm, name); err != nil {
		return nil, err
	}
	checksum := make([]byte, 24) // the length of the channel bindings, 16 empty bytes of them, flags
	checksum[0] = 16
	binary.LittleEndian.PutUint32(checksum[20:], gssapi.ContextFlagMutual|gssapi.ContextFlagInteg)
	c.authenticator.Cksum = types.Checksum{CksumType: chksumtype.GSSAPI, Checksum: checksum}
	request, err := messages.NewAPReq(ticket, key, c.authenticator)
	if err != nil {
		return nil, err
	}
	types.SetFlag(&request.APOptions, flags.APOptionMutualRequired)
	message, err := request.Marshal()
	c.session, c.next = session{key: key, sequence: uint64(c.authenticator.SeqNumber)}, c.checkReply
	return frame(tokenAPReq, message), err
}

func (c *initiation) checkReply(token []byte) ([]byte, error) {
	var reply messages.APRep
	message, err := unframe(tokenAPRep, token)
	if err != nil || reply.Unmarshal(message) != nil {
		return nil, errMalformed
	}
	var proof messages.EncAPRepPart
	plain, err := crypto.DecryptEncPart(reply.EncPart, c.session.key, keyusage.AP_REP_ENCPART)
	if err != nil || proof.Unmarshal(plain) != nil || proof.CTime.Unix() != c.authenticator.CTime.Unix() || proof.Cusec != c.authenticator.Cusec {
		return nil, errors.New("GSSAPI: the server did not prove itself")
	}
	if len(proof.Subkey.KeyValue) > 0 {
		c.session.key, c.session.flags = proof.Subkey, acceptorSubkey
	}
	c.next = c.choose
	return []byte{}, checkKey(c.session.key)
}

func (c *initiation) choose(offer []byte) ([]byte, error) {
	if _, err := c.session.verify(offer); err != nil {
		return nil, err
	}
	return c.session.sign(c.authzid)
}
