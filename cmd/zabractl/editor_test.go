package main

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/creack/pty"
)

// interactiveShell types at the real program through a pseudo-terminal.
func interactiveShell(u user) {
	u.do("create /alpha", "create '/alpha/two words' inside")
	home := u.TempDir()
	session := func(steps ...string) {
		cmd := exec.CommandContext(u.Context(), os.Args[0], "-waitforconnection", "-server", u.server)
		cmd.Env = append(os.Environ(), asProgram+"=1", "TERM=xterm", "HOME="+home, "XDG_CACHE_HOME="+filepath.Join(home, "Library", "Caches"))
		terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 200})
		if errors.Is(err, pty.ErrUnsupported) {
			u.Skip(err)
		} else if err != nil {
			u.Fatal(err)
		}
		defer terminal.Close()
		var shown screen
		go func() { _, _ = io.Copy(&shown, terminal) }()
		shown.await(u.T, "(CONNECTED) 0] ")
		for i := 0; i < len(steps); i += 2 {
			_, _ = terminal.WriteString(steps[i])
			shown.await(u.T, steps[i+1])
		}
		_, _ = terminal.WriteString("quit\r")
		if err := cmd.Wait(); err != nil {
			u.Fatal(err)
		}
	}
	session("getAl\t/a\t\r", "\r\n1\r\n",
		"", " 1] ",
		"addauth digest alice:secret\r", " 2] ",
		"watch /\r", "Watching /",
		"\x03", " 3] ",
		"get /al\t/t\t\r", "inside\r\n",
		"", " 4] ")
	session("\x1b[A\x1b[A\r", "inside\r\n", "", " 1] ")

	saved, err := os.ReadFile(filepath.Join(home, "Library", "Caches", "zabractl", "history"))
	if err != nil || strings.Contains(string(saved), "secret") {
		u.Errorf("the history is %q, %v", saved, err)
	}
}
