package compat

import (
	"fmt"
	"go/types"
	"maps"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/tools/go/types/typeutil"
)

// A stub is a package's exported API as Go source with no imports and no bodies.
//
// Stubs are compared in place of the packages because apidiff reports a type
// that became an alias of an internal one as changed. A stub declares such a
// type in full under its public name. Other packages' types are placeholders.
type stub struct {
	pkg *types.Package
	// names has the name by which other modules know each of this module's types.
	names map[*types.TypeName]types.Object
	// placeholders has the declaration of each, by its name.
	placeholders map[string]string
}

// notComparable is a line of each struct that == does not take, which is then free to gain any field.
const notComparable = "\t_ func() // not comparable"

// stubSource returns the stub of pkg, which is one of public.
func stubSource(pkg *types.Package, public []*types.Package) string {
	s := stub{pkg: pkg, names: map[*types.TypeName]types.Object{}, placeholders: map[string]string{}}
	// Of several aliases of one type, pkg's own comes first.
	for _, p := range append([]*types.Package{pkg}, public...) {
		for _, object := range exported(p) {
			_, isType := object.(*types.TypeName)
			named, isNamed := types.Unalias(object.Type()).(*types.Named)
			if isType && isNamed && named.TypeParams() == nil && s.names[named.Obj()] == nil &&
				(named.Obj() == object || named.Obj().Pkg() != nil && isInternal(named.Obj().Pkg().Path())) {
				s.names[named.Obj()] = object
			}
		}
	}
	lines := []string{"package " + pkg.Name(), ""}
	for _, object := range exported(pkg) {
		lines = append(lines, s.declare(object)...)
	}
	if len(s.placeholders) > 0 {
		lines = append(lines, "", "// Placeholders for the types that this package does not export.")
	}
	return strings.Join(append(lines, slices.Sorted(maps.Values(s.placeholders))...), "\n") + "\n"
}

func exported(pkg *types.Package) (objects []types.Object) {
	for _, name := range pkg.Scope().Names() {
		if object := pkg.Scope().Lookup(name); object.Exported() {
			objects = append(objects, object)
		}
	}
	return objects
}

func (s stub) declare(object types.Object) []string {
	name, t := object.Name(), object.Type()
	switch object := object.(type) {
	case *types.Const:
		if basic, ok := t.(*types.Basic); !ok || basic.Info()&types.IsUntyped == 0 {
			name += " " + s.spell(t)
		}
		return []string{"const " + name + " = " + object.Val().ExactString()}
	case *types.Var:
		return []string{"var " + name + " " + s.spell(t)}
	case *types.Func:
		return []string{"func " + s.signature(object) + " { panic(0) }"}
	}
	if typeParameters(t) > 0 {
		return []string{"type " + name + " struct{} // Of a generic type, only the name is checked."}
	}
	named, ok := types.Unalias(t).(*types.Named)
	if !ok || s.names[named.Obj()] != object {
		return []string{"type " + name + " = " + s.spell(types.Unalias(t))}
	}
	return s.declareType(name, named)
}

func typeParameters(t types.Type) int {
	if generic, ok := t.(interface{ TypeParams() *types.TypeParamList }); ok {
		return generic.TypeParams().Len()
	}
	return 0
}

// declareType writes promoted fields and methods as the type's own.
func (s stub) declareType(name string, t *types.Named) (lines []string) {
	switch underlying := t.Underlying().(type) {
	case *types.Interface:
		lines = append(lines, "type "+name+" interface {")
		for method := range underlying.Methods() {
			lines = append(lines, "\t"+s.signature(method))
		}
		return append(lines, "}")
	case *types.Struct:
		lines = append(lines, "type "+name+" struct {")
		for _, field := range allFields(underlying, map[*types.Struct]bool{}) {
			if visible, _, _ := types.LookupFieldOrMethod(t, true, nil, field.Name()); visible == field {
				lines = append(lines, "\t"+field.Name()+" "+s.spell(field.Type()))
			}
		}
		if !types.Comparable(t) {
			lines = append(lines, notComparable)
		}
		lines = append(lines, "}")
	default:
		lines = append(lines, "type "+name+" "+s.spell(underlying))
	}
	for _, selection := range typeutil.IntuitiveMethodSet(t, nil) {
		receiver := name
		if _, ok := selection.Recv().(*types.Pointer); ok {
			receiver = "*" + name
		}
		if method, ok := selection.Obj().(*types.Func); ok && method.Exported() {
			lines = append(lines, "func ("+receiver+") "+s.signature(method)+" { panic(0) }")
		}
	}
	return lines
}

// allFields returns the exported fields of t and of the structs that it embeds.
func allFields(t *types.Struct, seen map[*types.Struct]bool) (fields []*types.Var) {
	seen[t] = true
	for field := range t.Fields() {
		if field.Exported() {
			fields = append(fields, field)
		}
		inner := field.Type().Underlying()
		if pointer, ok := inner.(*types.Pointer); ok {
			inner = pointer.Elem().Underlying()
		}
		if inner, ok := inner.(*types.Struct); ok && field.Embedded() && !seen[inner] {
			fields = append(fields, allFields(inner, seen)...)
		}
	}
	return fields
}

func (s stub) signature(f *types.Func) string {
	return f.Name() + strings.TrimPrefix(s.spell(f.Type()), "func")
}

var (
	qualifiedName = regexp.MustCompile(`<([\w./-]+)>\.(\w+)`)
	notInName     = regexp.MustCompile(`\W`)
)

// spell returns t as the stub writes it.
func (s stub) spell(t types.Type) string {
	byPath := map[string]*types.Package{}
	text := types.TypeString(t, func(p *types.Package) string {
		byPath[p.Path()] = p
		return "<" + p.Path() + ">"
	})
	return qualifiedName.ReplaceAllStringFunc(text, func(match string) string {
		parts := qualifiedName.FindStringSubmatch(match)
		object := byPath[parts[1]].Scope().Lookup(parts[2])
		// Another module's type keeps its name even if an upgrade makes it an alias.
		if !strings.HasPrefix(parts[1], module) {
			return s.placeholder(object)
		}
		t := types.Unalias(object.Type())
		if named, ok := t.(*types.Named); ok && named.Obj().Pkg() != nil {
			return s.nameOf(named)
		}
		return s.spell(t)
	})
}

func (s stub) nameOf(t *types.Named) string {
	object, isPublic := s.names[t.Obj()]
	switch {
	case !isPublic:
		return s.placeholder(t.Obj())
	case object.Pkg() != s.pkg:
		return s.placeholder(object)
	}
	return object.Name()
}

// placeholder declares an empty type to stand for object, and returns its name.
func (s stub) placeholder(object types.Object) string {
	path := object.Pkg().Path()
	name := notInName.ReplaceAllString(strings.TrimPrefix(path, module+"/"), "_") + "_" + object.Name()
	// apidiff lets an unexported type be renamed, which is right only if no other module can name it.
	if object.Exported() && !isInternal(path) {
		name = strings.ToUpper(name[:1]) + name[1:]
	}
	parameters, underlying := "", "struct{}"
	if n := typeParameters(object.Type()); n > 0 {
		parameters = "[" + strings.Repeat("_, ", n-1) + "_ any]"
	}
	if basic, ok := object.Type().Underlying().(*types.Basic); ok {
		underlying = basic.Name()
	}
	s.placeholders[name] = fmt.Sprintf("type %s%s %s", name, parameters, underlying)
	return name
}
