package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/sandgate/sandgate/internal/rig"
)

const (
	axeDir = "testdata/console"
	// screenshotsVariable names a directory in which tab.check saves each page, light and dark.
	screenshotsVariable = "SANDGATE_TEST_SCREENSHOTS"
)

var axeInstalled = npmInstalled(axeDir)

// A viewport is the size of a browser's window.
type viewport struct {
	name          string
	width, height int64
}

var (
	desktop = viewport{"desktop", 1280, 800}
	phone   = viewport{"phone", 390, 844}
)

// startChromium starts the browser that all tests share. It can look up no host.
func startChromium() (browser context.Context, stop func(), err error) {
	path, err := exec.LookPath("chromium")
	if err != nil {
		return nil, nil, err
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.StartTimeout(patience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	allocator, stopAllocator := chromedp.NewExecAllocator(context.Background(), options...)
	browser, stopBrowser := chromedp.NewContext(allocator)
	return browser, func() { stopBrowser(); stopAllocator() }, chromedp.Do(browser)
}

// A tab is a page in Chromium with cookies of its own. Its methods take CSS selectors,
// wait for what they need, and stop the test if that does not come.
type tab struct {
	t        testing.TB
	ctx      context.Context
	gateway  *gateway
	viewport viewport

	mu       sync.Mutex
	errors   []string // what the page has logged
	expected []string // parts of errors that the test brings about
}

// atBothWidths does a job in the console as the operator, first on a desktop and then on a phone.
func (g *gateway) atBothWidths(t *testing.T, job func(*testing.T, *tab)) {
	t.Helper()
	for _, v := range []viewport{desktop, phone} {
		t.Run(v.name, func(t *testing.T) { job(t, g.console(t, v)) })
	}
}

// console returns a tab in which the operator has signed in.
func (g *gateway) console(t testing.TB, v viewport) *tab {
	t.Helper()
	b := g.newTab(t, v)
	b.open(strings.TrimSpace(g.cli(t, "console", "--no-open")))
	b.await(`location.pathname == "/ui/" && document.readyState == "complete"`)
	return b
}

// newTab returns an empty tab. The test fails if its pages log an error that was not expected.
func (g *gateway) newTab(t testing.TB, v viewport) *tab {
	t.Helper()
	rig.Need(t, rig.Program("chromium", "chromium"), rig.Program("npm", "npm"), axeInstalled)
	browser, err := shared.chromium()
	noError(t, err)
	ctx, closeTab := chromedp.NewContext(browser, chromedp.WithNewBrowserContext())
	b := &tab{t: t, ctx: ctx, gateway: g, viewport: v}
	messages, ended := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(ended)
		for m, err := range messages {
			if err != nil {
				return
			}
			if m.Type == chromedp.ConsoleError || m.IsException() {
				b.mu.Lock()
				b.errors = append(b.errors, m.Text+" at "+m.URL)
				b.mu.Unlock()
			}
		}
	}()
	t.Cleanup(func() {
		closeTab()
		<-ended
		for _, text := range b.errors {
			if !slices.ContainsFunc(b.expected, func(part string) bool { return strings.Contains(text, part) }) {
				t.Errorf("the browser's console has the error: %s", text)
			}
		}
	})
	b.do(chromedp.EmulateViewport(v.width, v.height))
	// Every tab behaves as the one in front.
	_, err = chromedp.Call(ctx, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	noError(t, err)
	return b
}

// expectErrors allows the errors that have one of these parts, such as "status of 404" or "net::ERR_".
func (b *tab) expectErrors(parts ...string) { b.expected = append(b.expected, parts...) }

// inTab runs an action, and returns its result.
func inTab[T any](b *tab, action chromedp.Action[T]) (T, error) {
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	return chromedp.Run(ctx, action)
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	_, err := inTab(b, chromedp.Steps(steps...))
	noError(b.t, err)
}

// open goes to a path of the gateway, or to a whole URL.
func (b *tab) open(address string) {
	b.t.Helper()
	if strings.HasPrefix(address, "/") {
		address = b.gateway.url + address
	}
	b.do(chromedp.Navigate(address))
}

// eval returns the value of a JavaScript expression or promise, as a string.
func (b *tab) eval(expression string) string {
	b.t.Helper()
	value, err := inTab(b, chromedp.Evaluate[string]("Promise.resolve("+expression+").then(String)", chromedp.EvalAwaitPromise))
	noError(b.t, err)
	return value
}

// await waits until a JavaScript expression is true, whatever pages load meanwhile.
func (b *tab) await(expression string) {
	b.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		done, err := inTab(b, chromedp.Evaluate[bool]("Boolean("+expression+")"))
		if done {
			return
		}
		if time.Now().After(deadline) {
			b.t.Fatalf("gave up waiting until %s (%v). The page is %s", expression, err, b.eval(`location.href + "\n" + document.body.innerText`))
		}
	}
}

// jsString returns text as a JavaScript literal.
func jsString(text string) string {
	literal, _ := json.Marshal(text) // A string always encodes.
	return string(literal)
}

// visibleElement is JavaScript for the first visible element that matches selector and has text.
func visibleElement(selector, text string) string {
	return fmt.Sprintf(`[...document.querySelectorAll(%s)].find(e => e.checkVisibility() && (e.innerText ?? e.textContent).includes(%s))`, jsString(selector), jsString(text))
}

// sees waits until the page shows each text.
func (b *tab) sees(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.await(`document.readyState == "complete" && ` + visibleElement("body", text))
	}
}

// seesNo waits until the page does not show text.
func (b *tab) seesNo(text string) {
	b.t.Helper()
	b.await(`document.readyState == "complete" && !` + visibleElement("body", text))
}

// text returns what the first visible match shows.
func (b *tab) text(selector string) string {
	b.t.Helper()
	b.await(visibleElement(selector, ""))
	return b.eval(visibleElement(selector, "") + ".innerText")
}

// focus gives the keyboard to the first visible match that has text.
func (b *tab) focus(selector, text string) {
	b.t.Helper()
	b.await(`document.readyState == "complete" && (e => (e.focus(), e == document.activeElement))(` + visibleElement(selector, text) + ")")
}

// press uses the link, button or summary that has text, by keyboard. It does not wait for what follows.
func (b *tab) press(text string) {
	b.t.Helper()
	b.pressIn("body", text)
}

// pressIn is press within the elements that match scope.
func (b *tab) pressIn(scope, text string) {
	b.t.Helper()
	b.focus(scope+" :is(a, button, summary)", text)
	b.do(chromedp.KeyEvent("\r"))
}

// fill gives a field, or a select, a value.
func (b *tab) fill(selector, value string) {
	b.t.Helper()
	b.focus(selector, "")
	b.eval(`(e => { e.value = ` + jsString(value) + `; for (const type of ["input", "change"]) e.dispatchEvent(new Event(type, {bubbles: true})) })(document.activeElement)`)
}

// check fails the test if the page is wider than the window, or if axe finds something serious in
// light or in dark. name is that of the screenshots.
func (b *tab) check(name string) {
	b.t.Helper()
	b.await(`document.readyState == "complete"`)
	axe, err := os.ReadFile(axeDir + "/node_modules/axe-core/axe.min.js")
	noError(b.t, err)
	if b.eval("typeof axe") == "undefined" {
		b.do(chromedp.Evaluate[chromedp.Void](string(axe)))
	}
	equal(b.t, name+": the width beyond the window", b.eval("Math.max(0, document.documentElement.scrollWidth - innerWidth)"), "0")
	// Only the colors differ in the dark.
	for _, scheme := range []struct{ name, rules string }{{"dark", `runOnly: ["color-contrast"]`}, {"light", ""}} {
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme.name}, {Name: "prefers-reduced-motion", Value: "reduce"}},
		})
		noError(b.t, err)
		findings := b.eval(`axe.run({preload: false, resultTypes: ["violations"], ` + scheme.rules + `}).then(r => r.violations
			.filter(v => ["serious", "critical"].includes(v.impact))
			.flatMap(v => v.nodes.slice(0, 3).map(n => v.id + " at " + n.target + ": " + n.failureSummary)).join("\n"))`)
		if findings != "" {
			b.t.Errorf("axe finds on %s, in %s:\n%s", name, scheme.name, findings)
		}
		if dir := os.Getenv(screenshotsVariable); dir != "" {
			image, err := inTab(b, chromedp.FullScreenshot(100))
			noError(b.t, err)
			noError(b.t, os.MkdirAll(dir, 0o755))
			writeFile(b.t, filepath.Join(dir, name+"-"+b.viewport.name+"-"+scheme.name+".png"), string(image))
		}
	}
}
