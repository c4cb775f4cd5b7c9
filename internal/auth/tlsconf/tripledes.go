package tlsconf

// This file opens a PEM key that is encrypted with PBE-SHA1-3DES, which is what
// ZooKeeper reads on any JVM. The PKCS12 library keeps its own code for it private.

import (
	"bytes"
	"crypto/cipher"
	"crypto/des"
	"crypto/sha1"
	"crypto/x509"
	"encoding/asn1"
	"encoding/binary"
	"slices"
	"unicode/utf16"
)

// tripleDESKey is PKCS#8's EncryptedPrivateKeyInfo, with that scheme's parameters.
type tripleDESKey struct {
	Scheme struct {
		ID         asn1.ObjectIdentifier
		Parameters struct {
			Salt       []byte
			Iterations int
		}
	}
	Ciphertext []byte
}

func parseTripleDESKey(der []byte) (k tripleDESKey, ok bool) {
	const maxIterations = 5_000_000 // as in Java
	_, err := asn1.Unmarshal(der, &k)
	return k, err == nil && k.Scheme.ID.String() == "1.2.840.113549.1.12.1.3" &&
		k.Scheme.Parameters.Iterations <= maxIterations && len(k.Ciphertext)%des.BlockSize == 0
}

func (k tripleDESKey) open(password string) (any, error) {
	const forKey, forIV = 1, 2
	block, err := des.NewTripleDESCipher(k.derive(password, forKey, 24))
	if err != nil {
		return nil, err
	}
	plain := make([]byte, len(k.Ciphertext))
	cipher.NewCBCDecrypter(block, k.derive(password, forIV, des.BlockSize)).CryptBlocks(plain, k.Ciphertext)
	key, err := x509.ParsePKCS8PrivateKey(plain) // It ignores the padding.
	if err != nil {
		return nil, errPassword
	}
	return key, nil
}

// derive is the function of RFC 7292, appendix B.2.
func (k tripleDESKey) derive(password string, purpose byte, size int) (derived []byte) {
	var secret []byte
	for _, unit := range utf16.Encode([]rune(password + "\x00")) {
		secret = binary.BigEndian.AppendUint16(secret, unit)
	}
	input := append(fillBlocks(k.Scheme.Parameters.Salt), fillBlocks(secret)...)
	for len(derived) < size {
		sum := sha1.Sum(append(fillBlocks([]byte{purpose}), input...))
		for range k.Scheme.Parameters.Iterations - 1 {
			sum = sha1.Sum(sum[:])
		}
		derived = append(derived, sum[:]...)
		// Each block, as a big-endian number, grows by the repeated sum and by one.
		for block := range slices.Chunk(input, sha1.BlockSize) {
			carry := 1
			for i := range slices.Backward(block) {
				carry += int(block[i]) + int(sum[i%len(sum)])
				block[i], carry = byte(carry), carry>>8
			}
		}
	}
	return derived[:size]
}

// fillBlocks repeats data up to a whole number of the hash's blocks.
func fillBlocks(data []byte) []byte {
	blocks := (len(data) + sha1.BlockSize - 1) / sha1.BlockSize
	return bytes.Repeat(data, sha1.BlockSize)[:blocks*sha1.BlockSize]
}
