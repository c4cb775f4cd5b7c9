package auth

import (
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"regexp"
)

// x509Provider matches the subject of a verified client certificate.
type x509Provider struct{}

func (x509Provider) Scheme() string { return SchemeX509 }

// Authenticate keeps the order that the certificate gives its attributes, as
// Java does. Certificate.Subject would sort them, and name someone else.
func (x509Provider) Authenticate(peer Peer, _ []byte) (string, error) {
	if peer.TLS == nil || len(peer.TLS.VerifiedChains) == 0 {
		return "", errors.New("the connection has no verified certificate")
	}
	var subject pkix.RDNSequence
	if _, err := asn1.Unmarshal(peer.TLS.VerifiedChains[0][0].RawSubject, &subject); err != nil {
		return "", fmt.Errorf("certificate subject: %w", err)
	}
	return subject.String(), nil
}

const dnAttribute = `\s*([A-Za-z][A-Za-z0-9]*|((OID|oid)\.)?\d+(\.\d+)+)\s*=(\s*"([^"\\]|\\.)*"\s*|([^,;+"\\]|\\.)*)`

var distinguishedName = regexp.MustCompile(`^(` + dnAttribute + `([,;+]` + dnAttribute + `)*)?$`)

func (x509Provider) ValidID(aclID string) bool { return distinguishedName.MatchString(aclID) }

func (x509Provider) Matches(id, aclID string) bool { return id == aclID }
