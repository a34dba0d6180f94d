package forge

import (
	"slices"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"

	"github.com/sandgate/sandgate/policy/internal/program"
)

const (
	maxTokens = 10_000
	// unknownName stands for an unknown part while a document is parsed.
	unknownName = "__unknown"
)

// graphQL adds the facts of the request's GraphQL documents, and returns their mutations'
// names. It checks every operation, not only the one that operationName selects.
func (e *effects) graphQL(needsDocument bool) (names []string) {
	documents := append(e.body.values("query"), e.query.values("query")...)
	e.undetermined = needsDocument && len(e.body.values("query")) == 0
	for _, text := range documents {
		source := &ast.Source{Input: fillUnknown(string(text), unknownName)}
		document, err := parser.ParseQueryWithTokenLimit(source, maxTokens)
		if err != nil {
			start := word(strings.TrimSpace(string(text)))
			isQuery := text.Known() || start.HasPrefix("query") || start.HasPrefix("{")
			e.undetermined = e.undetermined || text.Has("mutation") || !isQuery
			continue
		}
		for _, field := range mutationFields(document) {
			names = append(names, field.Name)
			e.mutation(field)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// mutationFields returns the fields at the top of every mutation, through fragments.
func mutationFields(document *ast.QueryDocument) (found []*ast.Field) {
	var sets []ast.SelectionSet
	for _, operation := range document.Operations {
		if operation.Operation == ast.Mutation {
			sets = append(sets, operation.SelectionSet)
		}
	}
	fragments := map[string][]ast.SelectionSet{}
	for _, fragment := range document.Fragments {
		fragments[fragment.Name] = append(fragments[fragment.Name], fragment.SelectionSet)
	}
	for i := 0; i < len(sets); i++ { // the list can grow
		for _, selection := range sets[i] {
			switch selection := selection.(type) {
			case *ast.Field:
				found = append(found, selection)
			case *ast.InlineFragment:
				sets = append(sets, selection.SelectionSet)
			case *ast.FragmentSpread:
				sets = append(sets, fragments[selection.Name]...)
				delete(fragments, selection.Name) // so that a cycle ends
			}
		}
	}
	return found
}

func (e *effects) mutation(field *ast.Field) {
	input := func(dotted string) (values []word) {
		for _, argument := range field.Arguments {
			if argument.Name == "input" {
				values = append(values, e.inputValues(argument.Value, dotted)...)
			}
		}
		return values
	}
	moves := func(dotted string) { e.move(input(dotted)...) }
	switch field.Name {
	case "mergePullRequest":
		e.mergeNow()
	case "enablePullRequestAutoMerge", "enqueuePullRequest", "mergeRequestAccept":
		e.merge()
	case "updateRef", "deleteRef", "updatePullRequestBranch", "createDeployment":
		e.move() // these take an id, which does not show the branch
	case "mergeBranch":
		moves("base")
	case "createCommitOnBranch":
		moves("branch.branchName")
		if len(input("branch.id")) > 0 {
			e.move()
		}
	case "createRef", "createBranch", "branchDelete":
		moves("name")
	case "updateRefs":
		moves("refUpdates.name")
	case "commitCreate":
		moves("branch")
	default:
		e.undetermined = e.undetermined || strings.Contains(field.Name, unknownName)
	}
}

// inputValues returns the strings at a dotted path in an input, through lists and variables.
func (e *effects) inputValues(value *ast.Value, dotted string) (found []word) {
	switch value.Kind {
	case ast.Variable:
		found = e.body.values(strings.TrimSuffix("variables."+value.Raw+"."+dotted, "."))
		// A variable that is not given may have a default. A branch's id is optional.
		if len(found) == 0 && !strings.HasSuffix(dotted, "id") {
			return []word{program.Unknown}
		}
	case ast.StringValue:
		return []word{word(value.Raw)}
	case ast.ListValue:
		for _, child := range value.Children {
			found = append(found, e.inputValues(child.Value, dotted)...)
		}
	case ast.ObjectValue:
		name, rest, _ := strings.Cut(dotted, ".")
		for _, child := range value.Children {
			if child.Name == name {
				found = append(found, e.inputValues(child.Value, rest)...)
			}
		}
	default:
		return []word{program.Unknown}
	}
	return found
}
