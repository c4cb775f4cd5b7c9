package kerberos

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"testing"
	"time"

	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/iana"
	"github.com/jcmturner/gokrb5/v8/iana/asnAppTag"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/iana/msgtype"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"
)

// answerLogin does what Active Directory does and MIT's KDC does not: it names its version of the client's key.
func answerLogin(conn net.Conn, version int) {
	defer conn.Close()
	var size uint32
	must(0, binary.Read(conn, binary.BigEndian, &size))
	var request messages.ASReq
	must(0, request.Unmarshal(must(io.ReadAll(io.LimitReader(conn, int64(size))))))
	asked, now := request.ReqBody, time.Now().UTC()
	key, _, err := ourKeys.GetEncryptionKey(asked.CName, realm, 0, etypeID.AES256_CTS_HMAC_SHA1_96)
	must(0, err)
	proof := must(seal(messages.EncKDCRepPart{
		Key: key, Nonce: asked.Nonce, Flags: types.NewKrbFlags(), AuthTime: now, EndTime: now.Add(time.Hour), SRealm: realm, SName: asked.SName,
	}, asnAppTag.EncASRepPart, key, keyusage.AS_REP_ENCPART))
	proof.KVNO = version
	reply := must((&messages.ASRep{KDCRepFields: messages.KDCRepFields{
		PVNO: iana.PVNO, MsgType: msgtype.KRB_AS_REP, CRealm: realm, CName: asked.CName, EncPart: proof,
		Ticket: messages.Ticket{TktVNO: iana.PVNO, Realm: realm, SName: asked.SName, EncPart: proof},
	}}).Marshal())
	must(conn.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(reply))), reply...)))
}

func TestLoginWithAnotherKeyVersionThanTheKDCs(t *testing.T) {
	kdc := must(net.Listen("tcp", "127.0.0.1:0"))
	defer kdc.Close()
	go func() {
		for conn, err := kdc.Accept(); err == nil; conn, err = kdc.Accept() {
			answerLogin(conn, 300)
		}
	}()
	krb5 := must(config.NewFromString(fmt.Sprintf("[libdefaults]\nudp_preference_limit = 1\n[realms]\n%s = {\nkdc = %s\n}\n", realm, kdc.Addr())))
	for password, admitted := range map[string]bool{"ours": true, "stale": false} {
		initiator := must(NewInitiator(saved(t, must(keys(password).Marshal())), ParsePrincipal("zookeeper/zk1", realm), krb5))
		login, err := initiator.logIn()
		if err == nil {
			login.Destroy()
		}
		if (err == nil) != admitted {
			t.Errorf("with the %s key: %v", password, err)
		}
	}
}
