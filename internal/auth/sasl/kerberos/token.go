// Package kerberos speaks SASL GSSAPI (RFC 4752) with Kerberos 5 and AES keys,
// from a keytab. gokrb5 supplies the messages and the cryptography.
//
//	client                          server
//	AP-REQ: ticket, authenticator ->
//	                              <- AP-REP with a fresh key   (if the client asks)
//	empty token                   ->
//	                              <- signed offer: no security layer
//	signed choice, authzid        ->
package kerberos

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/jcmturner/gofork/encoding/asn1"
	"github.com/jcmturner/gokrb5/v8/asn1tools"
	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/types"
)

// The two bytes that say which message a context token holds (RFC 4121).
const (
	tokenAPReq = "\x01\x00"
	tokenAPRep = "\x02\x00"
)

const (
	maxToken        = 64 << 10
	noSecurityLayer = 1

	sentByAcceptor = 1
	sealed         = 2
	acceptorSubkey = 4
)

var errMalformed = errors.New("GSSAPI: malformed token; is the other side set up for DIGEST-MD5?")

func frame(kind string, message []byte) []byte {
	oid, _ := asn1.Marshal(gssapi.OIDKRB5.OID()) // a constant
	return asn1tools.AddASNAppTag(slices.Concat(oid, []byte(kind), message), 0)
}

func unframe(kind string, token []byte) ([]byte, error) {
	var oid asn1.ObjectIdentifier
	rest, err := asn1.UnmarshalWithParams(token, &oid, "application,explicit,tag:0")
	message, found := bytes.CutPrefix(rest, []byte(kind))
	if err != nil || !found || !oid.Equal(gssapi.OIDKRB5.OID()) || len(token) > maxToken {
		return nil, errMalformed
	}
	return message, nil
}

// session signs and checks the tokens that follow the context's set-up.
type session struct {
	key      types.EncryptionKey
	flags    byte // of the tokens that we send
	sequence uint64
}

func usage(flags byte) uint32 {
	if flags&sentByAcceptor != 0 {
		return keyusage.GSSAPI_ACCEPTOR_SEAL
	}
	return keyusage.GSSAPI_INITIATOR_SEAL
}

// sign returns a token that offers, or chooses, no security layer.
func (s session) sign(authzid string) ([]byte, error) {
	token := gssapi.WrapToken{Flags: s.flags, SndSeqNum: s.sequence, Payload: append([]byte{noSecurityLayer, 0, 0, 0}, authzid...)}
	if err := token.SetCheckSum(s.key, usage(s.flags)); err != nil {
		return nil, err
	}
	token.EC = uint16(len(token.CheckSum))
	return token.Marshal()
}

// verify checks the other side's counterpart of sign.
func (s session) verify(signed []byte) (authzid string, err error) {
	if len(signed) > gssapi.HdrLen { // Windows rotates what follows the header
		body := signed[gssapi.HdrLen:]
		by := (int(signed[6])<<8 | int(signed[7])) % len(body)
		signed = slices.Concat(signed[:gssapi.HdrLen], body[by:], body[:by])
	}
	var token gssapi.WrapToken
	if token.Unmarshal(signed, s.flags&sentByAcceptor == 0) != nil || token.Flags&sealed != 0 || len(token.Payload) < 4 {
		return "", errMalformed
	}
	if ok, _ := token.Verify(s.key, usage(token.Flags)); !ok { // its error would show the right checksum
		return "", errors.New("GSSAPI: wrong signature")
	}
	if token.Payload[0]&noSecurityLayer == 0 {
		return "", errors.New("GSSAPI: the other side demands a security layer")
	}
	return string(token.Payload[4:]), nil
}

// checkKey refuses the ciphers whose tokens have an older form.
func checkKey(key types.EncryptionKey) error {
	switch key.KeyType {
	case etypeID.AES128_CTS_HMAC_SHA1_96, etypeID.AES256_CTS_HMAC_SHA1_96,
		etypeID.AES128_CTS_HMAC_SHA256_128, etypeID.AES256_CTS_HMAC_SHA384_192:
		return nil
	}
	return fmt.Errorf("GSSAPI: encryption type %d is not supported; use AES", key.KeyType)
}

// seal encodes a message under its application tag, and encrypts it.
func seal(message any, tag int, key types.EncryptionKey, usage uint32) (types.EncryptedData, error) {
	plain, err := asn1.Marshal(message)
	if err != nil {
		return types.EncryptedData{}, err
	}
	return crypto.GetEncryptedData(asn1tools.AddASNAppTag(plain, tag), key, usage, 0)
}

// contain turns a panic into an error: gokrb5 slices ciphertexts and keytabs
// without checking their length.
func contain(err *error, instead error) {
	if recover() != nil {
		*err = instead
	}
}

// readKeytab fails unless the keytab has a key for principal, or for anyone if
// that is the zero Principal.
func readKeytab(path string, principal Principal) (keys *keytab.Keytab, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("keyTab: %w", err)
	}
	damaged := fmt.Errorf("keyTab: %s is not a keytab", path)
	defer contain(&err, damaged)
	if keys = keytab.New(); keys.Unmarshal(data) != nil { // its error would show the keys
		return nil, damaged
	}
	for _, entry := range keys.Entries {
		if principal.Realm == "" || principal.Equal(Principal{entry.Principal.Components, entry.Principal.Realm}) {
			return keys, nil
		}
	}
	return nil, fmt.Errorf("keyTab: %s has no key for %s", path, principal)
}

// keyVersion returns the version that a message names or, if the keytab lacks it,
// the highest there, as Java does. A keytab made from a password often has another
// version than the KDC for the same key.
func keyVersion(keys *keytab.Keytab, owner Principal, message types.EncryptedData) (version int) {
	for _, entry := range keys.Entries {
		if entry.Key.KeyType != message.EType || !owner.Equal(Principal{entry.Principal.Components, entry.Principal.Realm}) {
			continue
		}
		if int(entry.KVNO) == message.KVNO {
			return message.KVNO
		}
		version = max(version, int(entry.KVNO))
	}
	return version
}
