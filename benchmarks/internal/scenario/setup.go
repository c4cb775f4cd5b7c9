package scenario

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"github.com/zabra/zabra/benchmarks/internal/results"
	"github.com/zabra/zabra/internal/rig/testbed"
)

// describe lists the hardware and settings of a run, leaving out what it cannot learn.
func describe(o Options) (facts []results.Fact) {
	add := func(name, value string) {
		if value != "" {
			facts = append(facts, results.Fact{Name: name, Value: value})
		}
	}
	facts = hardware()
	add("System", outputOf("uname", "-srm"))
	add("File system", outputOf("findmnt", "--noheadings", "--first-only", "--output", "FSTYPE", "--target", os.TempDir()))
	add("Load generator", runtime.Version())
	add("Checkout", outputOf("git", "describe", "--always"))
	add("Rounds", fmt.Sprintf("%d of %v", o.Rounds, o.Round))
	add("Extra flags for Zabra", strings.Join(o.ServerArgs, " "))
	if o.Quick {
		add("Quick run", "sizes and warm-ups are a hundredth of those stated, so the figures mean nothing")
	}
	return facts
}

func outputOf(name string, args ...string) string {
	output, _ := exec.Command(name, args...).Output() // A missing tool costs one line of the description.
	return strings.TrimSpace(string(output))
}

// versionOf asks a server what it is, and what it runs on.
func versionOf(server *testbed.Server) (string, error) {
	answer, err := server.Word("envi")
	var versions []string
	for line := range strings.Lines(answer) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		if product, ok := strings.CutSuffix(key, ".version"); ok && product != "os" {
			number, _, _ := strings.Cut(value, ",")
			number, _, _ = strings.Cut(number, "-${") // Debian's build leaves a variable unexpanded.
			versions = append(versions, product+" "+number)
		}
	}
	return strings.Join(versions, ", "), err
}
