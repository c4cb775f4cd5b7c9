package tlsconf

import (
	"context"
	"net/netip"
	"testing"

	"github.com/zabra/zabra/internal/auth/tlsconf/tlstest"
)

// zone gives every address one name, and that name one address.
type zone struct{ name, addr string }

func (z zone) LookupAddr(context.Context, string) ([]string, error) {
	return []string{z.name + "."}, nil
}

func (z zone) LookupNetIP(context.Context, string, string) ([]netip.Addr, error) {
	return []netip.Addr{netip.MustParseAddr(z.addr)}, nil
}

// CVE-2026-24281: whoever owns an address can give it any reverse name.
func TestReverseNameAloneProvesNothing(t *testing.T) {
	ca := tlstest.NewAuthority("ca")
	settings := pemSettings(t, ca.Issue("member", "zk1.test"), ca)
	settings.ClientHostnameVerification, settings.AllowReverseDNSLookup = true, true
	source := must(Load(settings, nil))
	for addr, want := range map[string]string{"127.0.0.1": "", "192.0.2.1": "host name check"} {
		source.resolver = zone{"zk1.test", addr}
		_, err := shake(t, source.Server(), source.Client("zk1.test"))
		expectError(t, err, want)
	}
	// A server is held to the name that was dialled, whatever its address is called.
	source.resolver = zone{"zk1.test", "127.0.0.1"}
	_, err := shake(t, source.Server(), source.Client("zk2.test", "127.0.0.1"))
	expectError(t, err, "is not for zk2.test")
}
