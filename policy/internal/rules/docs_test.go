package rules

import (
	"maps"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sandgate/sandgate/policy/internal/fact"
)

// tableOf returns the cells of the manual's table that has this header.
func tableOf(t *testing.T, header string) (rows [][]string) {
	t.Helper()
	page, err := os.ReadFile("../../../docs/policy.md")
	if err != nil {
		t.Fatal(err)
	}
	_, table, _ := strings.Cut(string(page), header+"\n")
	table, _, _ = strings.Cut(table, "\n\n")
	for _, line := range strings.Split(table, "\n")[1:] {
		rows = append(rows, strings.Split(line, "|")[1:])
	}
	return rows
}

func namesIn(cell string) (names []string) {
	for _, m := range regexp.MustCompile("`([a-z0-9_:]+)`").FindAllStringSubmatch(cell, -1) {
		names = append(names, m[1])
	}
	return names
}

func TestTheManualListsEveryAction(t *testing.T) {
	documented := map[string][]string{}
	var above []string
	for _, row := range tableOf(t, "|Action|Context|") {
		if !strings.Contains(row[1], "The same") {
			above = nil
		}
		above = slices.Sorted(slices.Values(slices.Concat(above, namesIn(row[1]))))
		for _, name := range namesIn(row[0]) {
			documented[name] = above
		}
	}
	for _, row := range fact.Vocabulary() {
		var want []string
		for _, a := range attributesOf(row.Fact) {
			if !a.ofScope {
				want = append(want, string(a.name))
			}
		}
		slices.Sort(want)
		if got, ok := documented[row.Name]; !ok || !slices.Equal(got, want) {
			t.Errorf("docs/policy.md gives %s %q (listed: %t), want %q", row.Name, got, ok, want)
		}
		delete(documented, row.Name)
	}
	if len(documented) > 0 {
		t.Errorf("docs/policy.md lists actions that do not exist: %v", documented)
	}
}

func TestTheManualGivesEveryAttributeItsType(t *testing.T) {
	documented, actual := map[string]string{}, map[string]string{}
	for _, row := range tableOf(t, "|Attribute|Type|Means|") {
		for _, name := range namesIn(row[0]) {
			documented[name] = strings.TrimSpace(row[1])
		}
	}
	typeNames := map[reflect.Kind]string{reflect.String: "String", reflect.Bool: "Bool", reflect.Int: "Long", reflect.Slice: "Set"}
	for _, row := range fact.Vocabulary() {
		for _, a := range attributesOf(row.Fact) {
			actual[string(a.name)] = typeNames[a.kind]
		}
	}
	all := maps.Clone(documented)
	maps.Copy(all, actual)
	for name := range all {
		if documented[name] != actual[name] {
			t.Errorf("%s is %q in docs/policy.md and %q in the code", name, documented[name], actual[name])
		}
	}
}
