package tlsconf

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// The errors of this file start with the last word of the key at fault.

var errPassword = errors.New("the password does not open it")

// contents is what a store holds, in no set order.
type contents struct {
	key          crypto.PrivateKey // nil if there is none, or it was not asked for
	certificates []*x509.Certificate
}

// identity reads a key store.
func (s Store) identity() (*tls.Certificate, error) {
	held, err := s.read(true)
	if err != nil {
		return nil, err
	}
	key, ok := held.key.(crypto.Signer)
	if !ok {
		return nil, fmt.Errorf("location: %s holds no RSA, EC or Ed25519 private key", s.Location)
	}
	public := key.Public().(interface{ Equal(crypto.PublicKey) bool })
	i := slices.IndexFunc(held.certificates, func(c *x509.Certificate) bool { return public.Equal(c.PublicKey) })
	if i < 0 {
		return nil, fmt.Errorf("location: %s holds no certificate for its key", s.Location)
	}
	own := &tls.Certificate{PrivateKey: key, Leaf: held.certificates[i]}
	for rest := held.certificates; i >= 0; {
		link := rest[i]
		own.Certificate = append(own.Certificate, link.Raw)
		rest = slices.DeleteFunc(rest, link.Equal)
		i = slices.IndexFunc(rest, func(c *x509.Certificate) bool { return bytes.Equal(c.RawSubject, link.RawIssuer) })
	}
	return own, nil
}

// roots reads a trust store.
func (s Store) roots() (*x509.CertPool, error) {
	held, err := s.read(false)
	if err != nil {
		return nil, err
	}
	if len(held.certificates) == 0 {
		return nil, fmt.Errorf("location: %s holds no certificate", s.Location)
	}
	return poolOf(held.certificates), nil
}

func (s Store) read(wantKey bool) (contents, error) {
	var decode func(data []byte, password string, wantKey bool) (contents, error)
	switch kind := cmp.Or(normal(s.Type), normal(filepath.Ext(s.Location))); kind {
	case "PEM", ".PEM":
		decode = decodePEM
	case "JKS", ".JKS", "PKCS12", ".P12", ".PFX":
		decode = decodeJavaStore
	case "BCFKS", ".BCFKS":
		return contents{}, errors.New("type: BCFKS is not supported; convert the store to PKCS12 with keytool -importkeystore")
	default:
		return contents{}, fmt.Errorf("type: must be JKS, PKCS12 or PEM for %s, not %q", s.Location, s.Type)
	}
	passwordKey, password := "password", s.Password
	if s.PasswordPath != "" {
		text, err := os.ReadFile(s.PasswordPath)
		if err != nil {
			return contents{}, fmt.Errorf("passwordPath: %w", err)
		}
		passwordKey, password = "passwordPath", strings.TrimRight(string(withoutBOM(text)), "\r\n")
	}
	data, err := os.ReadFile(s.Location)
	if err != nil {
		return contents{}, fmt.Errorf("location: %w", err)
	}
	held, err := decode(data, password, wantKey)
	switch {
	case errors.Is(err, errPassword):
		return contents{}, fmt.Errorf("%s: %s: %w", passwordKey, s.Location, err)
	case err != nil:
		return contents{}, fmt.Errorf("location: %s: %w", s.Location, err)
	}
	return held, nil
}

func withoutBOM(text []byte) []byte { return bytes.TrimPrefix(text, []byte("\ufeff")) }
