package tlsconf

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"github.com/youmark/pkcs8"
	"golang.org/x/text/encoding/charmap"
	"software.sslmate.com/src/go-pkcs12"
)

func (c *contents) add(der []byte) error {
	certificate, err := x509.ParseCertificate(der)
	if err == nil {
		c.certificates = append(c.certificates, certificate)
	}
	return err
}

func decodePEM(data []byte, password string, wantKey bool) (held contents, err error) {
	for block, rest := pem.Decode(withoutBOM(data)); block != nil && err == nil; block, rest = pem.Decode(rest) {
		switch {
		case block.Type == "CERTIFICATE":
			err = held.add(block.Bytes)
		case wantKey && held.key == nil && strings.HasSuffix(block.Type, "PRIVATE KEY"):
			held.key, err = decodePEMKey(block, password)
		}
	}
	return held, err
}

func decodePEMKey(block *pem.Block, password string) (any, error) {
	const advice = "re-encrypt the key with: openssl pkcs8 -topk8 -v2 aes-256-cbc"
	switch {
	case block.Headers["DEK-Info"] != "":
		return nil, errors.New("OpenSSL's traditional encryption is not supported; " + advice)
	case block.Type == "RSA PRIVATE KEY":
		return x509.ParsePKCS1PrivateKey(block.Bytes)
	case block.Type == "EC PRIVATE KEY":
		return x509.ParseECPrivateKey(block.Bytes)
	case block.Type != "ENCRYPTED PRIVATE KEY":
		return x509.ParsePKCS8PrivateKey(block.Bytes)
	case password == "":
		return nil, errPassword
	}
	if sealed, ok := parseTripleDESKey(block.Bytes); ok {
		return sealed.open(password)
	}
	switch key, err := pkcs8.ParsePKCS8PrivateKey(block.Bytes, []byte(password)); {
	case err == nil:
		return key, nil
	case strings.Contains(err.Error(), "incorrect password"):
		return nil, errPassword
	default:
		return nil, fmt.Errorf("%w; %s", err, advice)
	}
}

// decodeJavaStore goes by content, as Java does: since version 9 keytool writes
// PKCS12 whatever the file is called.
func decodeJavaStore(data []byte, password string, wantKey bool) (contents, error) {
	if bytes.HasPrefix(data, []byte{0xfe, 0xed, 0xfe, 0xed}) {
		return decodeJKS(data, password, wantKey)
	}
	return decodePKCS12(data, password, wantKey)
}

func decodePKCS12(data []byte, password string, wantKey bool) (contents, error) {
	key, first, others, err := pkcs12.DecodeChain(data, password)
	held := contents{key, append([]*x509.Certificate{first}, others...)}
	if err != nil && !wantKey { // most trust stores have no key
		held.certificates, err = pkcs12.DecodeTrustStore(data, password)
	}
	switch {
	case errors.Is(err, pkcs12.ErrIncorrectPassword), errors.Is(err, pkcs12.ErrDecryption):
		return contents{}, errPassword
	case err != nil:
		return contents{}, fmt.Errorf("not a usable JKS or PKCS12 store: %w", err)
	}
	return held, nil
}

func decodeJKS(data []byte, password string, wantKey bool) (held contents, err error) {
	// The library takes each byte for one of Java's characters.
	secret, err := charmap.ISO8859_1.NewEncoder().Bytes([]byte(password))
	if err != nil {
		return held, fmt.Errorf("%w: a JKS password must be in ISO 8859-1", errPassword)
	}
	store := keystore.New(keystore.WithOrderedAliases(), keystore.WithCaseExactAliases())
	if err := store.Load(bytes.NewReader(data), secret); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return held, errors.New("the JKS store is cut short")
	} else if err != nil {
		return held, fmt.Errorf("%w, or it is damaged", errPassword)
	}
	for _, alias := range store.Aliases() {
		chain, _ := store.GetPrivateKeyEntryCertificateChain(alias) // none for a trusted certificate
		switch trusted, err := store.GetTrustedCertificateEntry(alias); {
		case wantKey && len(chain) > 0:
			return decodeJKSKey(store, alias, secret)
		case err == nil:
			chain = append(chain, trusted.Certificate)
		}
		if len(chain) > 0 { // Java trusts a key's own certificate, but not its issuers
			if err := held.add(chain[0].Content); err != nil {
				return held, err
			}
		}
	}
	return held, nil
}

func decodeJKSKey(store keystore.KeyStore, alias string, secret []byte) (held contents, err error) {
	entry, err := store.GetPrivateKeyEntry(alias, secret)
	if err != nil {
		return held, fmt.Errorf("%w: the key %q must have the store's password", errPassword, alias)
	}
	held.key, err = x509.ParsePKCS8PrivateKey(entry.PrivateKey)
	for _, certificate := range entry.CertificateChain {
		err = errors.Join(err, held.add(certificate.Content))
	}
	return held, err
}
