package auth

import (
	"errors"
	"strings"
)

// saslProvider matches the names that a SASL exchange has proved.
type saslProvider struct{ sharedID string }

func (saslProvider) Scheme() string { return SchemeSASL }

func (saslProvider) Authenticate(Peer, []byte) (string, error) {
	return "", errors.New("a sasl identity comes from a SASL exchange, not an auth packet")
}

// ValidID takes any name, but one with an @ must read name[/host]@realm.
func (saslProvider) ValidID(aclID string) bool {
	principal, realm, hasRealm := strings.Cut(aclID, "@")
	return !hasRealm || strings.Count(principal, "/") <= 1 && !strings.ContainsAny(realm, "/@")
}

// Matches lets the user called super pass for any other, as ZooKeeper does.
func (p saslProvider) Matches(id, aclID string) bool {
	return id == aclID || id == "super" || aclID == p.sharedID && aclID != ""
}
