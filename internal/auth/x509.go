package auth

import (
	"cmp"
	"encoding/asn1"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// x509Provider matches the subject of a verified client certificate.
type x509Provider struct{}

func (x509Provider) Scheme() string { return SchemeX509 }

func (x509Provider) Authenticate(peer Peer, _ []byte) (string, error) {
	if peer.TLS == nil || len(peer.TLS.VerifiedChains) == 0 {
		return "", errors.New("the connection has no verified certificate")
	}
	return subjectName(peer.TLS.VerifiedChains[0][0].RawSubject)
}

type attribute struct {
	Type  asn1.ObjectIdentifier
	Value asn1.RawValue
}

// attributeSET has that suffix to tell encoding/asn1 what it is.
type attributeSET []attribute

// subjectName writes a subject as Java does, since that is what stored ACLs hold.
// Package pkix would reorder it, and has other keywords: no DC, for one.
func subjectName(der []byte) (string, error) {
	var subject []attributeSET
	if _, err := asn1.Unmarshal(der, &subject); err != nil {
		return "", fmt.Errorf("certificate subject: %w", err)
	}
	var names []string
	for _, set := range slices.Backward(subject) {
		var parts []string
		for _, a := range set {
			parts = append(parts, a.String())
		}
		names = append(names, strings.Join(parts, "+"))
	}
	return strings.Join(names, ","), nil
}

var rfc2253Keywords = map[string]string{
	"2.5.4.3": "CN", "2.5.4.6": "C", "2.5.4.7": "L", "2.5.4.8": "ST", "2.5.4.9": "STREET", "2.5.4.10": "O", "2.5.4.11": "OU",
	"0.9.2342.19200300.100.1.1": "UID", "0.9.2342.19200300.100.1.25": "DC",
}

var needsEscape = regexp.MustCompile(`[,=+<>#;"\\]|^ +| +$`)

func (a attribute) String() string {
	keyword := rfc2253Keywords[a.Type.String()]
	var text string
	if _, err := asn1.Unmarshal(a.Value.FullBytes, &text); err != nil || keyword == "" {
		return fmt.Sprintf("%s=#%x", cmp.Or(keyword, a.Type.String()), a.Value.FullBytes)
	}
	return keyword + "=" + needsEscape.ReplaceAllStringFunc(text, func(special string) string {
		return `\` + strings.Join(strings.Split(special, ""), `\`)
	})
}

const dnAttribute = `\s*([A-Za-z][A-Za-z0-9]*|((OID|oid)\.)?\d+(\.\d+)+)\s*=(\s*"([^"\\]|\\.)*"\s*|([^,;+"\\]|\\.)*)`

var distinguishedName = regexp.MustCompile(`^(` + dnAttribute + `([,;+]` + dnAttribute + `)*)?$`)

func (x509Provider) ValidID(aclID string) bool { return distinguishedName.MatchString(aclID) }

func (x509Provider) Matches(id, aclID string) bool { return id == aclID }
