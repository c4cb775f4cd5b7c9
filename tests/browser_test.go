//go:build interop

package tests

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/zabra/zabra/internal/rig/testbed"
)

var screenshots = flag.String("screenshots", "", "a directory for pictures of the console")

// WebDriver's codes for keys.
const (
	keyEnter   = "\uE007"
	keyControl = "\uE009"
	keysUp     = "\uE000"
)

// visitor is a way to use a page.
type visitor struct {
	width, height int
	// byKeyboard reaches everything with Tab, and never uses the mouse.
	byKeyboard bool
}

var (
	atADesk  = visitor{width: 1280, height: 800}
	onAPhone = visitor{width: 375, height: 800, byKeyboard: true}
)

// browser is headless Chromium, driven through WebDriver.
type browser struct {
	t         *testing.T
	url       string
	downloads string
	visitor
	// window is the one that commands go to, and active the one that WebDriver has chosen.
	window string
	active *activeWindow
}

type activeWindow struct {
	sync.Mutex
	handle string
}

type object = map[string]any

func openBrowser(t *testing.T, port int) browser {
	// It serves many subtests, which on a busy machine outlast startProgram's limit.
	driver := exec.CommandContext(t.Context(), "chromedriver", fmt.Sprint("--port=", port))
	testbed.DieWithParent(driver)
	b := browser{t: t, url: fmt.Sprint("http://127.0.0.1:", port), downloads: t.TempDir(), active: new(activeWindow)}
	// A driver that is killed leaves the browser's profile on disk.
	shutdown := b.url + "/shutdown"
	driver.WaitDelay = 10 * time.Second
	driver.Cancel = func() error {
		response, err := (&http.Client{Timeout: driver.WaitDelay}).Get(shutdown)
		if err != nil {
			return err
		}
		return response.Body.Close()
	}
	check(t, driver.Start())
	t.Cleanup(func() { _ = driver.Wait() })
	await(t, func() error { return b.try("GET", "/status", nil, nil) })
	arguments := []string{"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--remote-debugging-pipe", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.*"}
	if os.Geteuid() == 0 {
		arguments = append(arguments, "--no-sandbox")
	}
	var session struct{ SessionID string }
	b.call("POST", "/session", object{"capabilities": object{"alwaysMatch": object{
		"goog:chromeOptions": object{"args": arguments}, "goog:loggingPrefs": object{"browser": "SEVERE"}, "acceptInsecureCerts": true,
	}}}, &session)
	b.url += "/session/" + session.SessionID
	b.devTools("Browser.setDownloadBehavior", object{"behavior": "allow", "downloadPath": b.downloads})
	b.call("GET", "/window", nil, &b.window)
	return b
}

func (b browser) quit() { _ = b.try("DELETE", "", nil, nil) }

// newWindow lasts until t ends, and can be used beside others.
func (b browser) newWindow(t *testing.T) browser {
	var opened struct{ Handle string }
	b.t = t
	b.call("POST", "/window/new", object{"type": "window"}, &opened)
	b.window = opened.Handle
	t.Cleanup(func() { _ = b.try("DELETE", "/window", nil, nil) })
	b.devTools("Emulation.setFocusEmulationEnabled", object{"enabled": true})
	return b
}

// run is a subtest, in which the page must log no error of its own, and make no markup of users' text.
func (b browser) run(name string, v visitor, test func(browser)) {
	b.t.Run(fmt.Sprintf("%s at %d", name, v.width), func(t *testing.T) {
		b.t, b.visitor = t, v
		b.resize(v)
		test(b)
		if got := b.evaluate(`[window.broken, document.querySelectorAll("main img, main script, main marquee").length]`); got != ",0" {
			t.Errorf("a name or data became markup: %s", got)
		}
		var logged []struct{ Source, Message string }
		b.call("POST", "/se/log", object{"type": "browser"}, &logged)
		for _, entry := range logged {
			if entry.Source != "network" || !strings.Contains(entry.Message, "/console/api/") {
				t.Errorf("the browser logs %s", entry.Message)
			}
		}
	})
}

func (b browser) try(method, path string, body object, result any) error {
	b.active.Lock()
	defer b.active.Unlock()
	if b.active.handle != b.window {
		if err := b.send("POST", "/window", object{"handle": b.window}, nil); err != nil {
			return err
		}
		b.active.handle = b.window
	}
	return b.send(method, path, body, result)
}

func (b browser) send(method, path string, body object, result any) error {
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

func (b browser) call(method, path string, body object, result any) {
	b.t.Helper()
	check(b.t, b.try(method, path, body, result))
}

func (b browser) devTools(command string, parameters object) {
	b.t.Helper()
	b.call("POST", "/goog/cdp/execute", object{"cmd": command, "params": parameters}, nil)
}

func (b browser) resize(v visitor) {
	b.devTools("Emulation.setDeviceMetricsOverride", object{"width": v.width, "height": v.height, "deviceScaleFactor": 1, "mobile": false})
}

// visit loads a page anew. Without the query, an address that differs only in its fragment would not be.
func (b browser) visit(url string) {
	b.t.Helper()
	page, fragment, _ := strings.Cut(url, "#")
	b.call("POST", "/url", object{"url": page + "?" + rand.Text() + "#" + fragment}, nil)
}

// evaluate gives the expression $ for querySelector, and waits for a promise.
func (b browser) evaluate(expression string) (text string) {
	b.t.Helper()
	script := "const $ = (s) => document.querySelector(s); return (async () => String(await (" + expression + ")))()"
	b.call("POST", "/execute/sync", object{"script": script, "args": []any{}}, &text)
	return text
}

// await asks less often as it goes on, to leave the browser to the other windows.
func (b browser) await(what string, holds func() bool) {
	b.t.Helper()
	began := time.Now()
	if testbed.Await(b.t.Context(), func() error {
		if holds() {
			return nil
		}
		time.Sleep(min(time.Since(began)/4, 200*time.Millisecond))
		return errors.New(what)
	}) != nil {
		b.t.Fatalf("want %s, on the page:\n%.2000s", what, b.text("body"))
	}
}

func (b browser) awaitTrue(expression string) {
	b.t.Helper()
	b.await(expression, func() bool { return b.evaluate(expression) == "true" })
}

// text has one space for each run of white space.
func (b browser) text(selector string) string {
	b.t.Helper()
	return strings.Join(strings.Fields(b.evaluate(fmt.Sprintf(`$(%q)?.innerText ?? ""`, selector))), " ")
}

// awaitText waits until an element's text matches every pattern at once.
func (b browser) awaitText(selector string, patterns ...string) {
	b.t.Helper()
	b.await(fmt.Sprintf("%q in %s", patterns, selector), func() bool {
		text := b.text(selector)
		return !slices.ContainsFunc(patterns, func(pattern string) bool { return !regexp.MustCompile(pattern).MatchString(text) })
	})
}

func (b browser) wantNoText(selector, unwanted string) {
	b.t.Helper()
	if text := b.text(selector); strings.Contains(text, unwanted) {
		b.t.Errorf("%s shows %q: %s", selector, unwanted, text)
	}
}

func (b browser) awaitInSight(selector string) {
	b.t.Helper()
	b.awaitTrue(fmt.Sprintf(`((box) => box?.height > 0 && box.top >= 0 && box.bottom <= innerHeight)($(%q)?.getBoundingClientRect())`, selector))
}

func (b browser) act(selector, action, text string) {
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

// press sends a key to whatever has the focus.
func (b browser) press(key string, code, modifiers int, text string) {
	b.t.Helper()
	for _, event := range []string{"keyDown", "keyUp"} {
		b.devTools("Input.dispatchKeyEvent", object{"type": event, "key": key, "windowsVirtualKeyCode": code, "modifiers": modifiers, "text": text})
	}
}

// reach gives an element the focus, as the visitor would.
func (b browser) reach(selector string) {
	b.t.Helper()
	b.awaitTrue(fmt.Sprintf(`$(%q)?.checkVisibility()`, selector))
	if !b.byKeyboard {
		b.evaluate(fmt.Sprintf(`$(%q).focus()`, selector))
		return
	}
	const mostStops, shift = 200, 8
	for range mostStops {
		switch b.evaluate(fmt.Sprintf(`((to, from) => to === from ? "here" : from.compareDocumentPosition(to) & Node.DOCUMENT_POSITION_PRECEDING ? "back" : "on")($(%q), document.activeElement)`, selector)) {
		case "here":
			return
		case "back":
			b.press("Tab", '\t', shift, "")
		default:
			b.press("Tab", '\t', 0, "")
		}
	}
	b.t.Fatalf("Tab does not reach %s", selector)
}

// choose follows a link, or presses a button.
func (b browser) choose(selector string) {
	b.t.Helper()
	if b.byKeyboard {
		b.reach(selector)
		b.press("Enter", '\r', 0, "\r")
	} else {
		b.act(selector, "click", "")
	}
}

// fill types over what a field holds.
func (b browser) fill(selector, text string) {
	b.t.Helper()
	b.reach(selector)
	b.act(selector, "value", keyControl+"a"+keysUp+text)
}

func (b browser) submit(selector, text string) { b.t.Helper(); b.fill(selector, text+keyEnter) }

// look checks that nothing is too wide for the window.
func (b browser) look(name string) {
	b.t.Helper()
	const fits = `[document.documentElement, ...document.querySelectorAll("section")].every((box) => box.scrollWidth <= box.clientWidth)`
	if b.awaitTrue(fits); *screenshots == "" {
		return
	}
	defer b.resize(b.visitor)
	for _, v := range []visitor{onAPhone, atADesk} {
		var picture []byte
		b.resize(v)
		b.awaitTrue(fits)
		b.call("GET", "/screenshot", nil, &picture)
		check(b.t, os.WriteFile(filepath.Join(*screenshots, fmt.Sprintf("%s-%d.png", name, v.width)), picture, 0o600))
	}
}
