package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"
)

// placeOf is JavaScript for where an element is on the page.
func placeOf(selector string) string {
	return fmt.Sprintf(`(r => [r.x + scrollX, r.y + scrollY])(document.querySelector(%s).getBoundingClientRect())`, jsString(selector))
}

// click uses the mouse on the first match, once that can take a click.
func (b *tab) click(selector string) {
	b.t.Helper()
	element := visibleElement(selector, "")
	middle := `(r => [r.x + r.width / 2, r.y + r.height / 2])(` + element + `.getBoundingClientRect())`
	b.await(`document.readyState == "complete" && (e => (e.scrollIntoView({block: "center"}), e.contains(document.elementFromPoint(...` + middle + `))))(` + element + `)`)
	var x, y float64
	_, err := fmt.Sscanf(b.eval(middle), "%g,%g", &x, &y)
	noError(b.t, err)
	b.do(chromedp.MouseClickXY(x, y))
}

// tabTo presses Tab until the focus is on a match of selector.
func (b *tab) tabTo(selector string) {
	b.t.Helper()
	for range 40 {
		if b.do(chromedp.KeyEvent("\t")); b.eval("document.activeElement.matches("+jsString(selector)+")") == "true" {
			return
		}
	}
	b.t.Fatalf("Tab does not reach %s", selector)
}

func TestConsoleAnswersRequests(t *testing.T) {
	t.Parallel()
	s, _, branches := startAsking(t, true, barelyWait, askForPush)
	g := s.gateway
	repository := strings.TrimSuffix(strings.TrimSpace(s.sh(t, "git config remote.origin.url")), ".git")
	head := s.sh(t, "git rev-parse HEAD")[:10]
	g.atBothWidths(t, func(t *testing.T, b *tab) {
		b.sees("Nothing needs you", "policy.ask")
		b.check("needs-you-empty")
		branch, long := "for-"+b.viewport.name, strings.Repeat("long", 150)+"end"
		push, other := "git push origin HEAD:"+branch, "git push origin HEAD:not-"+b.viewport.name+" # <img src=x>\u202e\x1b "+long
		approved, denied := s.bash(t, push).heldAs(t, "forbid_git_push"), s.bash(t, other).heldAs(t, "forbid_git_push")
		first, second := "#request-"+approved, "#request-"+denied
		b.await(`document.title.startsWith("(2) Needs you")`)
		b.sees(`<img src=x>\u202e\x1b ` + long)
		equal(t, "the order", b.eval(`[...document.querySelectorAll(".request")].map(e => "#" + e.id)`), first+","+second)
		contains(t, "the request", b.text(first), "agent in "+s.name, "left")
		contains(t, "its facts", b.text(first+" .facts"), "forbid_git_push", "acme/app", branch, head)
		contains(t, "the rule's reason", strings.ToLower(b.text(first+" .sentence")), "push")
		equal(t, "the link to the forge", b.eval(`document.querySelector(".request [target]").href`), repository)
		b.check("needs-you")

		if b.viewport == desktop { // By keyboard alone. Enter in the reason denies.
			b.tabTo(first + " .approve button")
			b.do(chromedp.KeyEvent("\r"))
			b.sees("You approved request " + approved)
			b.tabTo(second + " [name=reason]")
			b.do(chromedp.KeyEvent("<b>no</b>\r"))
		} else { // The second is opened as from a notification.
			b.click(first + " .approve button")
			b.sees("You approved request " + approved)
			b.open("/ui/approvals/" + denied)
			b.fill("[name=reason]", "<b>no</b>")
			b.click(".deny button")
		}
		b.sees("You denied request "+denied, "operator: <b>no</b>", "Nothing needs you")
		equal(t, "the title", b.eval("document.title"), "Needs you · Sandgate")
		s.sh(t, push)
		contains(t, "the forge", branches(), branch+"=Work")
		contains(t, "what the agent reads", s.bash(t, other).Error, "<b>no</b>")
		for _, op := range []string{"approve", "deny"} {
			g.hasRecorded(t, recordLine{Event: "approval", Op: op, Client: "operator", Door: "console"})
		}
		b.pressIn("#decided-"+denied, "git push")
		b.sees("Denied by", "<b>no</b>", long)
		lacks(t, "a decided request", b.text("main"), "Approve")
		b.check("approval-denied")
		b.expectErrors("status of 404")
		b.open("/ui/approvals/none")
		b.sees("no approval")
	})
}

func TestConsoleKeepsRequestsInPlaceAndCatchesUp(t *testing.T) {
	t.Parallel()
	s, _, _ := startAsking(t, false, barelyWait, askForPush)
	g := s.gateway
	config, err := os.ReadFile(g.config)
	noError(t, err)
	// The gateway is to come back at the same port.
	writeFile(t, g.config, strings.Replace(string(config), "http: 127.0.0.1:0", "http: "+strings.TrimPrefix(g.url, "http://"), 1))
	g.atBothWidths(t, func(t *testing.T, b *tab) {
		ask := func(branch string) string {
			return s.bash(t, "git push origin HEAD:"+branch+"-"+b.viewport.name).heldAs(t, "forbid_git_push")
		}
		first, second := ask("first"), ask("second")
		reason, approve := "#request-"+second+" [name=reason]", placeOf("#request-"+second+" .approve button")
		b.fill("#request-"+first+" [name=reason]", "too late")
		b.fill(reason, "half a thou")
		place := b.eval(approve)

		g.answerWith(t, first, "deny", "")
		b.sees("No longer waiting")
		equal(t, "the place of Approve, once the request above has left", b.eval(approve), place)
		equal(t, "whether that one can be approved", b.eval(`document.querySelector("[data-gone] .approve button").checkVisibility({visibilityProperty: true})`), "false")

		b.expectErrors("net::ERR_", "status of 503")
		g.stop(t, syscall.SIGTERM)
		b.sees("The gateway cannot be reached")
		equal(t, "its place under the notice", b.eval(approve), place)
		b.check("needs-you-unreachable")
		g.launch(t)
		third := ask("third")
		b.sees(third)
		b.seesNo("The gateway cannot be reached")
		b.await(`document.title.startsWith("(2) ")`)
		equal(t, "its place at the end", b.eval(approve), place)
		equal(t, "the typed reasons", b.eval(`[...document.querySelectorAll("[name=reason]")].map(e => e.value)`), "too late,half a thou,")
		equal(t, "whether the focus has stayed", b.eval("document.activeElement.matches("+jsString(reason)+")"), "true")

		b.open("/ui/approvals/" + second)
		g.answerWith(t, second, "approve", "")
		b.sees("Approved by", "may now do this once")
		g.answerWith(t, third, "deny", "")
	})
}
