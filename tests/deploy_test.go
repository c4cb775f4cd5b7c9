//go:build interop

package tests

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/zabra/zabra/internal/rig/testbed"
)

func outputOf(t *testing.T, line ...string) string {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), line[0], line[1:]...).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", line, err, output)
	}
	return string(output)
}

func contentOf(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	check(t, err)
	return string(content)
}

func TestInteropAlertsAndDashboardNameRealMetrics(t *testing.T) {
	t.Parallel()
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	check(t, json.Unmarshal([]byte(contentOf(t, "../deploy/grafana.json")), &dashboard))
	// As recording rules, the dashboard's queries get promtool's parser too.
	rules := contentOf(t, "../deploy/alerts.yml")
	for i, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			rules += fmt.Sprintf("      - record: panel%d\n        expr: %s\n", i, strings.ReplaceAll(target.Expr, "$__rate_interval", "1m"))
		}
	}
	file := filepath.Join(t.TempDir(), "rules.yml")
	check(t, os.WriteFile(file, []byte(rules), 0o600))
	outputOf(t, "promtool", "check", "rules", file)

	leader := leaderOf(t, start(t, testbed.Options{Voters: 3, Settings: withAdmin(settings{"zabra.memoryLimit": "1GiB"})}))
	_, metrics := askAdmin(t, leader, "GET", "/metrics", "")
	notMetrics := strings.Fields("up rate increase histogram_quantile sum max or by le instance kind")
	labelsAndRanges, seen := regexp.MustCompile(`\{.*?\}|\[.*?\]`), 0
	for _, expr := range regexp.MustCompile(`expr: (.*)`).FindAllStringSubmatch(rules, -1) {
		for _, name := range regexp.MustCompile(`[a-z_]+`).FindAllString(labelsAndRanges.ReplaceAllString(expr[1], ""), -1) {
			if slices.Contains(notMetrics, name) {
				continue
			}
			if seen++; !regexp.MustCompile(`(?m)^` + name + `[{ ]`).MatchString(metrics) {
				t.Errorf("the server has no metric %s", name)
			}
		}
	}
	if seen < len(dashboard.Panels) || len(dashboard.Panels) == 0 {
		t.Errorf("only %d names were found", seen)
	}
}

func TestInteropPackagesServeAClient(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	outputOf(t, "env", "DIST="+dir, "VERSION=7.8.9", "../deploy/dist.sh", "linux/"+runtime.GOARCH)
	outputOf(t, "tar", "-C", dir, "-xzf", filepath.Join(dir, "zabra_7.8.9_linux_"+runtime.GOARCH+".tar.gz"))
	outputOf(t, "dpkg-deb", "--extract", filepath.Join(dir, "zabra_7.8.9_"+runtime.GOARCH+".deb"), dir)

	for bin, config := range map[string]string{".": "zoo.cfg", "usr/bin": "etc/zabra/zoo.cfg"} {
		zabra, zabractl := filepath.Join(dir, bin, "zabra"), filepath.Join(dir, bin, "zabractl")
		startProgram(t, "", zabra, "--version").wantOutput("zabra 7.8.9")
		s := plan(t, testbed.Options{}).Servers[0]
		server := startProgram(t, "", zabra, "--listen", s.Addr, "--admin", "off", "--data-dir", s.DataDir, filepath.Join(dir, config))
		awaitMode(t, s, "standalone")
		outputOf(t, zabractl, "--server", s.Addr, "create", "/a", "packaged")
		startProgram(t, "", zabractl, "--server", s.Addr, "get", "/a").wantOutput("packaged")
		check(t, server.cmd.Process.Signal(os.Interrupt))
		server.wantOutput()
	}
}
