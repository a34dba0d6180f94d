package e2e

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sandgate/sandgate/internal/config"
	"github.com/sandgate/sandgate/internal/rig"
	"github.com/sandgate/sandgate/policy"
)

// A page is one Markdown file of the manual.
type page struct{ path, text string }

var fenced = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^( *)```$")

func readPage(t *testing.T, path string) page {
	t.Helper()
	data, err := os.ReadFile(path)
	noError(t, err)
	return page{path, string(data)}
}

// manual returns the README, and then the pages under docs.
func manual(t *testing.T) []page {
	t.Helper()
	paths, err := filepath.Glob("../docs/*.md")
	noError(t, err)
	pages := []page{readPage(t, "../README.md")}
	for _, path := range paths {
		pages = append(pages, readPage(t, path))
	}
	return pages
}

// blocks returns the code blocks in a language, without the indentation of a list that they are in.
func (p page) blocks(language string) (blocks []string) {
	for _, m := range fenced.FindAllStringSubmatch(p.text, -1) {
		if m[1] == language {
			blocks = append(blocks, strings.ReplaceAll("\n"+m[2], "\n"+m[3], "\n")[1:])
		}
	}
	return blocks
}

// find returns the first group of each match outside the code blocks.
func (p page) find(pattern string) (found []string) {
	for _, m := range regexp.MustCompile(pattern).FindAllStringSubmatch(fenced.ReplaceAllString(p.text, ""), -1) {
		found = append(found, m[1])
	}
	return found
}

// hasAnchor names headings as GitHub does.
func (p page) hasAnchor(anchor string) bool {
	punctuation := regexp.MustCompile(`[^\pL\pN_ -]`)
	return slices.ContainsFunc(p.find(`(?m)^#+ (.*)$`), func(heading string) bool {
		return anchor == strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(heading), ""), " ", "-")
	})
}

func TestManualSamplesLoad(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	publicKey := readPage(t, rig.NewKey(t)+".pub").text
	loaders := map[string]func(string) error{
		"yaml": func(text string) error {
			text = strings.ReplaceAll(text, "ssh-ed25519 AAAA…", strings.TrimSpace(publicKey))
			return loadConfig(writeFile(t, filepath.Join(t.TempDir(), "sandgate.yaml"), text))
		},
		"cedar": func(text string) error {
			_, err := policy.Compile(policy.Config{Sources: []policy.Source{{Name: "sample.cedar", Text: text}}})
			return err
		},
		"json": func(text string) (err error) {
			for values := json.NewDecoder(strings.NewReader(text)); err == nil; {
				if err = values.Decode(new(json.RawMessage)); errors.Is(err, io.EOF) {
					return nil
				}
			}
			return err
		},
	}
	for language, load := range loaders {
		samples := 0
		for _, p := range manual(t) {
			for _, block := range p.blocks(language) {
				samples++
				if err := load(block); err != nil {
					t.Errorf("%s: %v\n%s", p.path, err, block)
				}
			}
		}
		if samples == 0 {
			t.Errorf("found no %s in the manual", language)
		}
	}
}

// loadConfig reads a configuration, and compiles its policies.
func loadConfig(file string) error {
	c, err := config.Load(file)
	if err != nil {
		return err
	}
	for _, s := range c.Sandboxes {
		for _, locked := range []bool{true, false} {
			rules, err := s.Policy.Rules(locked)
			if err == nil {
				_, err = policy.Compile(rules)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func TestManualLinks(t *testing.T) {
	pages := manual(t)
	for _, p := range pages {
		for _, link := range p.find(`\]\(([^):]+)\)`) {
			file, anchor, _ := strings.Cut(link, "#")
			target := p.path
			if file != "" {
				target = filepath.Join(filepath.Dir(p.path), file)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s links to %s: %v", p.path, link, err)
			} else if anchor != "" && !readPage(t, target).hasAnchor(anchor) {
				t.Errorf("%s links to %s, and there is no such heading", p.path, link)
			}
		}
	}
	for _, p := range pages[1:] {
		contains(t, "the README's table", pages[0].text, "](docs/"+filepath.Base(p.path)+")|")
	}
}
