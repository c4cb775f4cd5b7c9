package replica

import (
	"testing"

	"github.com/zabra/zabra/internal/jute"
	"github.com/zabra/zabra/internal/replica/room"
	"github.com/zabra/zabra/internal/rig/golden"
	"github.com/zabra/zabra/wire"
)

func TestMessagesOfLevel2AreAsDrawn(t *testing.T) {
	zxid, sessions := wire.NewZxid(3, 7), jute.AppendLongs(nil, []wire.SessionID{7})
	report := room.Report{Disk: room.Disk{Through: zxid, Credit: 4096, Full: true, Retention: room.KeepsSnapshots}, MemoryLimit: 1 << 30}
	for name, m := range map[string]message{
		"report":       {kind: msgReport, number: 5, payload: sessions},
		"confirmation": {kind: msgConfirmation, number: 5, zxid: zxid, payload: sessions},
		"edit":         {kind: msgEdit, payload: []byte("server.1=a:1:2:participant\nversion=0")},
		"room":         {kind: msgRoom, payload: report.Append(nil)},
		"verdict":      {kind: msgVerdict, number: 1, payload: []byte{}},
		"question":     {kind: msgQuestion, number: 5, payload: []byte("{}")},
		"answer":       {kind: msgAnswer, number: 5, payload: []byte("{}")},
	} {
		golden.BothWays(t, "messages.hex:"+name, m, append(m.appendHeader(nil), m.payload...), decodeMessage)
	}
	if got, err := room.DecodeReport(report.Append(nil)); got != report || err != nil {
		t.Errorf("the report of room decodes as %+v, %v", got, err)
	}
}
