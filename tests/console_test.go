//go:build interop

package tests

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zabra/zabra/internal/rig/testbed"
	"github.com/zabra/zabra/wire"
)

var screenshots = flag.String("screenshots", "", "a directory for pictures of the console")

// browser is headless Chromium, driven through WebDriver.
type browser struct {
	t   *testing.T
	url string
}

type object = map[string]any

func openBrowser(t *testing.T, port int) *browser {
	driver := startProgram(t, "", "chromedriver", fmt.Sprint("--port=", port))
	t.Cleanup(func() { _ = driver.cmd.Wait() })
	b := &browser{t, fmt.Sprint("http://127.0.0.1:", port)}
	await(t, func() error { return b.try("GET", "/status", nil, nil) })
	arguments := []string{"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--remote-debugging-pipe", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"}
	if os.Geteuid() == 0 {
		arguments = append(arguments, "--no-sandbox")
	}
	var session struct{ SessionID string }
	b.call("POST", "/session", object{"capabilities": object{"alwaysMatch": object{
		"goog:chromeOptions": object{"args": arguments}, "goog:loggingPrefs": object{"browser": "SEVERE"},
	}}}, &session)
	b.url += "/session/" + session.SessionID
	return b
}

func (b *browser) quit() { _ = b.try("DELETE", "", nil, nil) }

func (b *browser) try(method, path string, body object, result any) error {
	var encoded []byte
	if body != nil {
		encoded, _ = json.Marshal(body)
	}
	request, err := http.NewRequest(method, b.url+path, bytes.NewReader(encoded))
	check(b.t, err)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var answer struct{ Value json.RawMessage }
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil || response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s: %.300s", path, response.Status, answer.Value)
	}
	if result == nil {
		return nil
	}
	return json.Unmarshal(answer.Value, result)
}

func (b *browser) call(method, path string, body object, result any) {
	b.t.Helper()
	check(b.t, b.try(method, path, body, result))
}

func (b *browser) evaluate(expression string) (text string) {
	b.t.Helper()
	b.call("POST", "/execute/sync", object{"script": "return String(" + expression + ")", "args": []any{}}, &text)
	return text
}

// act clicks on the element that a CSS selector finds, or types into it.
func (b *browser) act(selector, action, text string) {
	b.t.Helper()
	await(b.t, func() error {
		var element map[string]string
		err := b.try("POST", "/element", object{"using": "css selector", "value": selector}, &element)
		for _, id := range element {
			err = b.try("POST", "/element/"+id+"/"+action, object{"text": text}, nil)
		}
		return err
	})
}

func (b *browser) click(selector string) { b.t.Helper(); b.act(selector, "click", "") }

func (b *browser) awaitText(want string) {
	b.t.Helper()
	await(b.t, func() error {
		if text := b.evaluate("document.body.innerText"); !strings.Contains(text, want) {
			return fmt.Errorf("want %q on the page:\n%s", want, text)
		}
		return nil
	})
}

// look checks that the page fits a desktop and a phone.
func (b *browser) look(name string) {
	for _, size := range [][2]int{{390, 844}, {1200, 680}} {
		b.call("POST", "/goog/cdp/execute", object{"cmd": "Emulation.setDeviceMetricsOverride", "params": object{
			"width": size[0], "height": size[1], "deviceScaleFactor": 1, "mobile": false,
		}}, nil)
		await(b.t, func() error {
			if b.evaluate("document.documentElement.scrollWidth <= innerWidth") != "true" {
				return fmt.Errorf("%s is wider than %d pixels", name, size[0])
			}
			return nil
		})
		if *screenshots != "" {
			var picture []byte
			b.call("GET", "/screenshot", nil, &picture)
			check(b.t, os.WriteFile(filepath.Join(*screenshots, fmt.Sprintf("%s-%d.png", name, size[0])), picture, 0o600))
		}
	}
}

func TestInteropConsoleInChromium(t *testing.T) {
	t.Parallel()
	cluster := start(t, testbed.Options{Voters: 3, Settings: withAdmin(nil)})
	leader := leaderOf(t, cluster)
	const name, data = `<img src=x onerror="window.broken=1">`, `<script>window.broken=1</script><b>bold</b>`
	c := connect(t, leader)
	c.do(testbed.Auth("digest", "ann:pw"), create("/app", ""), create("/app/"+name, data), create("/many", ""),
		testbed.Create("/app/"+name+"/owned", nil, wire.ModeEphemeral), testbed.Read(wire.OpGetData, "/app/"+name, true),
		testbed.CreateWith(wire.OpCreate, "/app/vault", []byte("top secret"), []wire.ACL{{Perms: wire.PermAll, Scheme: "auth"}}, wire.ModePersistent))
	for i := range 250 {
		c.do(create(fmt.Sprintf("/many/n%03d", i), ""))
	}

	b := openBrowser(t, leader.SparePort)
	defer b.quit()
	b.call("POST", "/url", object{"url": "http://" + adminAddr(leader)}, nil)
	b.awaitText(fmt.Sprintf("%d (this)\tleader", leader.ID))
	b.awaitText("follower")
	b.awaitText("in epoch")
	b.look("overview")

	b.click(`nav a[href="#tree"]`)
	b.click(`#children a[href$="app"]`)
	b.awaitText(name)
	b.click(`#children a[href*="img"]`)
	b.awaitText(data)
	b.look("tree")

	b.evaluate(`location.hash = "#tree?path=/app/vault"`)
	b.awaitText("insufficient permission")
	b.act("#user", "value", "ann")
	b.act("#password", "value", "pw")
	b.click("#credentials button")
	b.awaitText("top secret")

	b.evaluate(`location.hash = "#tree?path=/many"`)
	b.awaitText("n099")
	b.click("#next a")
	b.awaitText("n199")

	b.click(`nav a[href="#sessions"]`)
	b.awaitText("/app/" + name + "/owned")
	b.awaitText("/app/" + name + " (data)")
	b.look("sessions")
	b.click(`nav a[href="#subtrees"]`)
	b.awaitText("/many\t251")
	b.look("subtrees")

	if got := b.evaluate(`[window.broken, document.querySelectorAll("main img, main b, main script").length]`); got != ",0" {
		t.Errorf("a name or data became markup: %s", got)
	}
	var logged []struct{ Message string }
	b.call("POST", "/se/log", object{"type": "browser"}, &logged)
	for _, entry := range logged {
		if !strings.Contains(entry.Message, "403") {
			t.Errorf("the browser logs %s", entry.Message)
		}
	}
}
