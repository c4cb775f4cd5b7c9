//go:build interop

package tlsconf

import (
	"bytes"
	"os/exec"
	"strings"
	"testing"

	"github.com/zabra/zabra/internal/auth/tlsconf/tlstest"
)

func TestInteropPEMKeyUnderTripleDES(t *testing.T) {
	own := tlstest.NewAuthority("ca").Issue("server")
	for _, secret := range []string{"x", password, strings.Repeat("long", 20)} {
		openssl := exec.CommandContext(t.Context(), "openssl", "pkcs8", "-topk8", "-v1", "PBE-SHA1-3DES", "-passout", "pass:"+secret)
		openssl.Stdin = bytes.NewReader(own.PEM())
		store := file(t, "k.pem", append(must(openssl.Output()), own.CertPEM()...))
		store.Password = secret
		if loaded, err := store.identity(); err != nil || !own.Key.Equal(loaded.PrivateKey) {
			t.Errorf("%s: %v", secret, err)
		}
		store.Password = "wrong"
		_, err := store.identity()
		expectError(t, err, errPassword.Error())
	}
}
