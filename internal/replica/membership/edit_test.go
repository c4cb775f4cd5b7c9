package membership

import (
	"strings"
	"testing"

	"github.com/zabra/zabra/internal/zookeeper/member"
)

// parse reads lines set apart by spaces, in which "1=a" stands for "server.1=a:1:2".
func parse(t *testing.T, short string) member.Config {
	t.Helper()
	lines := strings.Fields(short)
	for i, line := range lines {
		if line[0] <= '9' {
			if lines[i] = "server." + line; !strings.Contains(line, ":") {
				lines[i] += ":1:2"
			}
		}
	}
	config, err := member.ParseText(strings.Join(lines, "\n"))
	if err != nil {
		t.Fatal(err)
	}
	return config
}

func TestWhatCountsAsAnEdit(t *testing.T) {
	const given, rewritten = "1=a 2=b", "1=a 2=b 3=c version=5"
	for name, c := range map[string]struct{ given, file, wantBase string }{
		"nothing is remembered":       {"", "1=x 2=y", ""},
		"the given file":              {given, given, ""},
		"the rewritten file":          {given, rewritten, ""},
		"an unknown version":          {given, "1=x 2=y version=4", ""},
		"a changed given file":        {given, "1=a 2=y", given},
		"a changed rewritten file":    {given, "1=a 2=y 3=c version=5", rewritten},
		"a reconfig undone by hand":   {given, "1=a 2=b version=5", rewritten},
		"a given file with a version": {"1=a 2=b version=3", "1=a 2=y version=3", "1=a 2=b version=3"},
	} {
		t.Run(name, func(t *testing.T) {
			var base member.Config
			if edit := (Files{Given: parse(t, c.given), Rewritten: parse(t, rewritten)}).EditIn(parse(t, c.file)); edit != nil {
				base = edit.Before
			}
			if got, want := base.Text(), parse(t, c.wantBase).Text(); got != want {
				t.Errorf("the edit starts from %q, want %q", got, want)
			}
		})
	}
}

func TestEditChangesOnlyWhatWasEdited(t *testing.T) {
	for name, c := range map[string]struct{ before, after, data, want string }{
		"added":                        {"1=a 3=c", "1=a 2=b 3=c", "1=a 3=c", "1=a 2=b 3=c"},
		"removed":                      {"1=a 2=b 3=c", "1=a 2=b", "1=a 2=b 3=c 4=d", "1=a 2=b 4=d"},
		"renamed in a stale file":      {"1=a 2=b 3=c", "1=x 2=b 3=z", "1=a 2=m 4=d", "1=x 2=m 4=d"},
		"renamed since it was demoted": {"1=a 2=b", "1=a 2=y", "1=a 2=b:1:2:observer", "1=a 2=y:1:2:observer"},
		"promoted":                     {"1=a 2=b:1:2:observer", "1=a 2=b", "1=a 2=m:1:2:observer", "1=a 2=m"},
		"a client port":                {"1=a:1:2;3", "1=a:1:2;4", "1=m:1:2;3", "1=m:1:2;4"},
		"a wildcard":                   {"1=a 2=b", "1=0.0.0.0 2=b", "1=a 2=b", "1=a 2=b"},
		"a wildcard with new ports":    {"1=0.0.0.0 2=b", "1=0.0.0.0:3:4 2=b", "1=a 2=b", "1=a:3:4 2=b"},
		"a host for a wildcard":        {"1=a 2=b", "1=a 2=y", "1=a 2=0.0.0.0", "1=a 2=y"},
		"groups":                       {"1=a 2=b", "1=0.0.0.0 2=b group.1=1:2", "1=a 2=b 3=c", "1=a 2=b group.1=1:2"},
	} {
		t.Run(name, func(t *testing.T) {
			edit, data := Edit{Before: parse(t, c.before), After: parse(t, c.after)}, parse(t, c.data+" version=7")
			untouched, want := data.Text(), parse(t, c.want+" version=7").Text()
			once := edit.ApplyTo(data)
			if twice := edit.ApplyTo(once); once.Text() != want || twice.Text() != want {
				t.Errorf("it gives\n%s\nand then\n%s\nwant\n%s", once.Text(), twice.Text(), want)
			}
			if data.Text() != untouched {
				t.Errorf("it changed its argument to\n%s", data.Text())
			}
		})
	}
}
