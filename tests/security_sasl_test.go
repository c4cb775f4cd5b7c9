package tests

import (
	"encoding/binary"
	"errors"
	"fmt"
	"testing"

	"github.com/zabra/zabra/internal/auth/sasl"
	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

// digestUsers returns the property that lets alice and root in.
func digestUsers(t *testing.T) settings {
	return settings{jaasProperty: secretFile(t, "jaas.conf",
		fmt.Sprintf(`Server { %s user_alice=%[2]q user_root=%[2]q user_zoe="%[2]s-é"; };`, digestModule, secretPassword))}
}

// sendToken returns the server's token.
func (c session) sendToken(token []byte) ([]byte, error) {
	check(c.t, c.Send(testbed.Request{Op: wire.OpSASL, Body: append(binary.BigEndian.AppendUint32(nil, uint32(len(token))), token...)}))
	reply, err := c.Receive()
	check(c.t, err)
	if reply.Code != wire.OK {
		return nil, reply.Code
	}
	return reply.Body[4:], nil
}

// logIn returns the response that it sent, and the outcome.
func (c session) logIn(user, password string) (response []byte, err error) {
	client := sasl.NewDigestClient(sasl.ClientURI, user, password)
	var token []byte
	for range 2 {
		response, _, err = client.Step(token)
		check(c.t, err)
		if token, err = c.sendToken(response); err != nil {
			return response, err
		}
	}
	_, _, err = client.Step(token)
	return response, err
}

func TestDigestMD5AdmitsOnlyThePassword(t *testing.T) {
	t.Parallel()
	for required, refusal := range map[bool]wire.Code{false: wire.ErrAuthFailed, true: wire.ErrAuthRequired} {
		s := start(t, testbed.Options{Properties: digestUsers(t), Settings: settings{
			"authProvider.1": saslProvider, "superUser": "root", "sessionRequireClientSASLAuth": fmt.Sprint(required),
		}}).Servers[0]
		alice, root := connect(t, s), connect(t, s)
		recorded, err := alice.logIn("alice", secretPassword)
		check(t, err)
		alice.wantIdentities("ip:127.0.0.1", "sasl:alice")
		alice.do(testbed.CreateWith(wire.OpCreate, "/alice", nil, []wire.ACL{{Perms: wire.PermAll, Scheme: "auth"}}, wire.ModePersistent))
		_, err = root.logIn("root", secretPassword)
		check(t, err)
		root.do(testbed.GetData("/alice"))

		for name, try := range map[string]func(session) ([]byte, error){
			"a wrong password": func(c session) ([]byte, error) { return c.logIn("alice", secretPassword+"?") },
			"an unknown user":  func(c session) ([]byte, error) { return c.logIn("mallory", "") },
			"a replay": func(c session) ([]byte, error) {
				_, err := c.sendToken(nil)
				check(t, err)
				return c.sendToken(recorded)
			},
		} {
			c := connect(t, s)
			if _, err := try(c); !errors.Is(err, refusal) {
				t.Errorf("%s gives %v, want %q", name, err, refusal)
			}
			c.wantClosed()
		}

		// An identity belongs to a connection, not to its session.
		for _, c := range []session{connect(t, s), alice.resumeOn(s)} {
			if required {
				c.refused(refusal, exists("/"))
				c.wantClosed()
			} else {
				c.refused(wire.ErrNoAuth, testbed.GetData("/alice"))
			}
		}
		conf, err := s.Word("conf")
		check(t, err)
		wantNoSecret(t, conf+s.Log())
	}
}

func TestQuorumAuthShutsOutAStranger(t *testing.T) {
	t.Parallel()
	knower := func(password string) testbed.Options {
		return testbed.Options{Settings: quorumAuth(), Properties: settings{jaasProperty: secretFile(t, "jaas.conf", fmt.Sprintf(
			`QuorumServer { %[1]s user_peer=%[2]q; }; QuorumLearner { %[1]s username="peer" password=%[2]q; };`, digestModule, password))}}
	}
	for complaint, stranger := range map[string]testbed.Options{"wrong password": knower(secretPassword + "?"), "does not authenticate": {}} {
		t.Run(complaint, func(t *testing.T) { wantStrangerShutOut(t, knower(secretPassword), stranger, complaint) })
	}
}
