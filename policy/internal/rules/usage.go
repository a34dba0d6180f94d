package rules

import (
	"slices"

	"github.com/cedar-policy/cedar-go/types"
	"github.com/cedar-policy/cedar-go/x/exp/ast"
)

// usage is what a rule names, in its scope and its conditions.
type usage struct {
	// attributes are those of the context that the rule reads or tests, and inputs those of context.input.
	attributes, inputs []types.String
	// whole is set when the context is used as a value.
	whole       bool
	entities    []types.EntityUID
	entityTypes []types.EntityType
	literals    []types.String
}

func usageOf(p *ast.Policy) usage {
	var u usage
	for _, scope := range []ast.IsScopeNode{p.Principal, p.Action, p.Resource} {
		u.entities = append(u.entities, entitiesIn(scope)...)
		switch scope := scope.(type) {
		case ast.ScopeTypeIs:
			u.entityTypes = append(u.entityTypes, scope.Type)
		case ast.ScopeTypeIsIn:
			u.entityTypes = append(u.entityTypes, scope.Type)
		}
	}
	for _, condition := range p.Conditions {
		ast.Inspect(ast.NewNode(condition.Body), u.visit)
	}
	for _, uid := range u.entities {
		u.entityTypes = append(u.entityTypes, uid.Type)
	}
	return u
}

func (u *usage) visit(n ast.IsNode) bool {
	switch n := n.(type) {
	case ast.NodeTypeAccess:
		return u.lookup(n.StrOpNode)
	case ast.NodeTypeHas:
		return u.lookup(n.StrOpNode)
	case ast.NodeTypeIs:
		u.entityTypes = append(u.entityTypes, n.EntityType)
	case ast.NodeTypeIsIn:
		u.entityTypes = append(u.entityTypes, n.EntityType)
	case ast.NodeValue:
		switch v := n.Value.(type) {
		case types.EntityUID:
			u.entities = append(u.entities, v)
		case types.String:
			u.literals = append(u.literals, v)
		}
	}
	u.whole = u.whole || isContext(n)
	return true
}

// lookup records an access to an attribute, and reports whether the walk should descend into n.
func (u *usage) lookup(n ast.StrOpNode) bool {
	if isContext(n.Arg) {
		u.attributes = append(u.attributes, n.Value)
		return false
	}
	if owner, ok := n.Arg.(ast.NodeTypeAccess); ok && isContext(owner.Arg) && owner.Value == boxInput {
		u.inputs = append(u.inputs, n.Value)
	}
	return true
}

func (u usage) needs(name types.String) bool {
	return u.whole || slices.Contains(u.attributes, name)
}

func isContext(n ast.IsNode) bool {
	v, ok := n.(ast.NodeTypeVariable)
	return ok && v.Name == "context"
}

func entitiesIn(scope ast.IsScopeNode) []types.EntityUID {
	switch scope := scope.(type) {
	case ast.ScopeTypeEq:
		return []types.EntityUID{scope.Entity}
	case ast.ScopeTypeIn:
		return []types.EntityUID{scope.Entity}
	case ast.ScopeTypeIsIn:
		return []types.EntityUID{scope.Entity}
	case ast.ScopeTypeInSet:
		return scope.Entities
	}
	return nil
}
