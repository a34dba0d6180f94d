package rules

import (
	"errors"
	"fmt"
	"slices"

	"github.com/cedar-policy/cedar-go/types"
	"github.com/cedar-policy/cedar-go/x/exp/ast"
)

var errNothingToPermit = errors.New(`this permit would have no effect, as its action can only be forbidden; permit Action::"shell:spawn" or a file action instead`)

// contextUse is how a rule's conditions use the context.
type contextUse struct {
	read, tested []types.String
	// whole is set when the context is used as a value.
	whole bool
}

func contextUseOf(p *ast.Policy) contextUse {
	var use contextUse
	for _, condition := range p.Conditions {
		ast.Inspect(ast.NewNode(condition.Body), func(n ast.IsNode) bool {
			if n, ok := n.(ast.NodeTypeAccess); ok && isContext(n.Arg) {
				use.read = append(use.read, n.Value)
				return false
			}
			if n, ok := n.(ast.NodeTypeHas); ok && isContext(n.Arg) {
				use.tested = append(use.tested, n.Value)
				return false
			}
			use.whole = use.whole || isContext(n)
			return true
		})
	}
	return use
}

func isContext(n ast.IsNode) bool {
	v, ok := n.(ast.NodeTypeVariable)
	return ok && v.Name == "context"
}

func (u contextUse) needs(name types.String) bool {
	return u.whole || slices.Contains(u.read, name) || slices.Contains(u.tested, name)
}

// check refuses an attribute that none of the actions has, and one that some
// lack unless the rule tests for it.
func (u contextUse) check(actions []*action) error {
	for _, name := range slices.Concat(u.read, u.tested) {
		has := func(a *action) bool { return hasAttribute(a.attributes, name) }
		if !slices.ContainsFunc(actions, has) {
			return fmt.Errorf("the rule's action has no attribute context.%s; docs/policy.md lists the attributes", string(name))
		}
		for _, a := range actions {
			if !has(a) && !slices.Contains(u.tested, name) {
				return fmt.Errorf("%s has no attribute context.%s; name the rule's action, or test `context has %[2]s` first", a.uid, string(name))
			}
		}
	}
	return nil
}

func hasAttribute(list []attribute, name types.String) bool {
	return slices.ContainsFunc(list, func(a attribute) bool { return a.name == name })
}
