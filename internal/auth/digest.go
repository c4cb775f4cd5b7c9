package auth

import (
	"crypto"
	_ "crypto/md5"  // for DigestAlg
	_ "crypto/sha1" // ZooKeeper's stored digests are SHA-1
	_ "crypto/sha256"
	_ "crypto/sha3"
	_ "crypto/sha512"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
)

// digestProvider turns user:password into user:base64(hash(user:password)). It
// accepts any password: a wrong one gives an id that no ACL names.
type digestProvider struct{ hash crypto.Hash }

func newDigestProvider(algorithm string) (digestProvider, error) {
	normal := func(name string) string { return strings.ReplaceAll(strings.ToUpper(name), "-", "") }
	name := normal(algorithm)
	if name == "" || name == "SHA" {
		name = "SHA1"
	}
	for _, hash := range []crypto.Hash{
		crypto.MD5, crypto.SHA1, crypto.SHA224, crypto.SHA256, crypto.SHA384, crypto.SHA512,
		crypto.SHA512_224, crypto.SHA512_256, crypto.SHA3_224, crypto.SHA3_256, crypto.SHA3_384, crypto.SHA3_512,
	} {
		if normal(hash.String()) == name {
			return digestProvider{hash}, nil
		}
	}
	return digestProvider{}, fmt.Errorf("unknown digest algorithm %q: try SHA1, SHA-256 or SHA3-256", algorithm)
}

func (digestProvider) Scheme() string { return SchemeDigest }

func (p digestProvider) Authenticate(_ Peer, credentials []byte) (string, error) {
	if credentials == nil {
		return "", errors.New("the digest credentials are null")
	}
	h := p.hash.New()
	h.Write(credentials)
	return digestUser(string(credentials)) + ":" + base64.StdEncoding.EncodeToString(h.Sum(nil)), nil
}

// ValidID follows Java's split, which drops empty parts at the end.
func (digestProvider) ValidID(aclID string) bool {
	return strings.Count(strings.TrimRight(aclID, ":"), ":") == 1
}

func (digestProvider) Matches(id, aclID string) bool { return equalSecrets(id, aclID) }

func digestUser(id string) string {
	user, _, _ := strings.Cut(id, ":")
	return user
}

func equalSecrets(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }
