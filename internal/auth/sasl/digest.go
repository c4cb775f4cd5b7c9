package sasl

import (
	"crypto/md5"
	"crypto/rand"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// ClientURI is the digest-uri of every exchange between a client and a server.
const ClientURI = "zookeeper/zk-sasl-md5"

const (
	digestRealm    = "zk-sasl-md5"
	firstUse       = "00000001" // the nonce count: a nonce is never used again
	maxDigestToken = 4096       // RFC 2831's limit
)

var (
	// ErrOver is what Step returns after the exchange has succeeded or failed.
	ErrOver = errors.New("the SASL exchange is over")

	errCredentials = errors.New("DIGEST-MD5: unknown user or wrong password")
)

// NewDigestServer starts the server's side of DIGEST-MD5 (RFC 2831) for a
// digest-uri. It only reads passwords, which maps user names to them.
func NewDigestServer(uri string, passwords map[string]string) ServerExchange {
	return &digestServer{uri: uri, passwords: passwords, nonce: rand.Text()}
}

type digestServer struct {
	uri, nonce, name string
	passwords        map[string]string
	steps            int
}

func (s *digestServer) Name() string { return s.name }

func (s *digestServer) Step(token []byte) (reply []byte, done bool, err error) {
	switch s.steps++; {
	case s.steps == 1 && len(token) == 0:
		return fmt.Appendf(nil, `realm="%s",nonce="%s",charset=utf-8,algorithm=md5-sess`, digestRealm, s.nonce), false, nil
	case s.steps == 1:
		s.steps++
		return nil, false, errors.New("DIGEST-MD5: the client spoke before the challenge; is it set up for Kerberos?")
	case s.steps == 2:
		reply, err = s.verify(token)
		return reply, err == nil, err
	}
	return nil, false, ErrOver
}

func (s *digestServer) verify(token []byte) ([]byte, error) {
	said, err := parseDirectives(token)
	switch {
	case err != nil:
		return nil, err
	case said["nonce"] != s.nonce || said["nc"] != firstUse:
		return nil, errors.New("DIGEST-MD5: the response is for another challenge")
	case !strings.EqualFold(said["digest-uri"], s.uri):
		return nil, errors.New("DIGEST-MD5: the response is for another service")
	case said["realm"] != digestRealm || said["cnonce"] == "" || said["qop"] != "" && said["qop"] != "auth":
		return nil, errors.New("DIGEST-MD5: wrong realm, cnonce or qop")
	}
	user := said["username"]
	password, known := s.passwords[user]
	// Java follows the RFC, and hashes in ISO 8859-1 where it can. Others keep UTF-8.
	for _, secret := range [][2]string{{latin1(user), latin1(password)}, {user, password}} {
		response, rspauth := digests(secret[0], secret[1], said)
		if equal(response, said["response"]) && known {
			s.name = user
			return []byte("rspauth=" + rspauth), nil
		}
	}
	return nil, errCredentials
}

// NewDigestClient starts the client's side of DIGEST-MD5. It is done only when
// the server has shown that it knows the password too.
func NewDigestClient(uri, user, password string) Exchange {
	return &digestClient{uri: uri, user: user, password: password, cnonce: rand.Text()}
}

type digestClient struct {
	uri, user, password, cnonce string
	rspauth                     string // what the server must say
	steps                       int
}

func (c *digestClient) Step(token []byte) (reply []byte, done bool, err error) {
	switch c.steps++; c.steps {
	case 1:
		return []byte{}, false, nil
	case 2:
		if reply, err = c.respond(token); err != nil {
			c.steps++
		}
		return reply, false, err
	case 3:
		if said, err := parseDirectives(token); err != nil || !equal(c.rspauth, said["rspauth"]) {
			return nil, false, errors.New("DIGEST-MD5: the server did not prove that it knows the password")
		}
		return nil, true, nil
	}
	return nil, false, ErrOver
}

func (c *digestClient) respond(challenge []byte) ([]byte, error) {
	if len(challenge) == 0 {
		return nil, errors.New("DIGEST-MD5: the server sent no challenge; it has SASL off")
	}
	said, err := parseDirectives(challenge)
	if err != nil {
		return nil, err
	}
	offered := strings.Split(strings.ReplaceAll(said["qop"], " ", ""), ",")
	if said["nonce"] == "" || said["qop"] != "" && !slices.Contains(offered, "auth") {
		return nil, errors.New("DIGEST-MD5: the challenge has no nonce, or demands a security layer")
	}
	ours := map[string]string{"realm": said["realm"], "nonce": said["nonce"], "cnonce": c.cnonce, "digest-uri": c.uri}
	var response string
	response, c.rspauth = digests(latin1(c.user), latin1(c.password), ours)
	return fmt.Appendf(nil, "charset=utf-8,username=%s,realm=%s,nonce=%s,nc=%s,cnonce=%s,digest-uri=%s,response=%s,qop=auth",
		quote(c.user), quote(said["realm"]), quote(said["nonce"]), firstUse, quote(c.cnonce), quote(c.uri), response), nil
}

// digests returns the proofs of the client and of the server, for the directives
// of a response.
func digests(user, password string, said map[string]string) (response, rspauth string) {
	hash := func(parts ...string) []byte {
		sum := md5.Sum([]byte(strings.Join(parts, ":")))
		return sum[:]
	}
	hexHash := func(parts ...string) string { return hex.EncodeToString(hash(parts...)) }
	a1 := []string{string(hash(user, said["realm"], password)), said["nonce"], said["cnonce"]}
	if authzid, ok := said["authzid"]; ok {
		a1 = append(a1, authzid)
	}
	proof := func(method string) string {
		return hexHash(hexHash(a1...), said["nonce"], firstUse, said["cnonce"], "auth", hexHash(method, said["digest-uri"]))
	}
	return proof("AUTHENTICATE"), proof("")
}

func equal(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

// latin1 returns text in ISO 8859-1 if it fits, and otherwise unchanged.
func latin1(text string) string {
	var narrow []byte
	for _, r := range text {
		if r > 0xff {
			return text
		}
		narrow = append(narrow, byte(r))
	}
	return string(narrow)
}

var (
	directive  = regexp.MustCompile(`(?s)^[\s,]*([\w-]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,"]*))\s*(?:,[\s,]*|$)`)
	quotedPair = regexp.MustCompile(`(?s)\\(.)`)
)

func quote(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text) + `"`
}

// parseDirectives reads a list such as: a=token,b="quoted \"text\"".
func parseDirectives(token []byte) (map[string]string, error) {
	if len(token) > maxDigestToken {
		return nil, fmt.Errorf("DIGEST-MD5: a token of %d bytes is over the limit of %d", len(token), maxDigestToken)
	}
	said := map[string]string{}
	for rest := string(token); rest != ""; {
		match := directive.FindStringSubmatch(rest)
		if match == nil {
			return nil, errors.New("DIGEST-MD5: malformed token")
		}
		key := strings.ToLower(match[1])
		if _, repeated := said[key]; repeated {
			return nil, errors.New("DIGEST-MD5: a directive is repeated")
		}
		said[key], rest = quotedPair.ReplaceAllString(match[2], "$1")+match[3], rest[len(match[0]):]
	}
	return said, nil
}
