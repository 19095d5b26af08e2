package main

import (
	"go/types"
	"slices"
	"strings"
)

// unusableNames lists the fields and functions that no outside program could fill or call, because that takes a type
// of an internal package. The names are spelled as in apidiff's messages.
func unusableNames(p *types.Package) []string {
	var names []string
	for _, name := range p.Scope().Names() {
		switch object := p.Scope().Lookup(name).(type) {
		case *types.Func:
			if takesInternalType(object) {
				names = append(names, name)
			}
		case *types.TypeName:
			names = append(names, unusableFields(object)...)
			names = append(names, unusableMethods(object)...)
		}
	}
	return names
}

func unusableFields(owner *types.TypeName) []string {
	structure, isStruct := owner.Type().Underlying().(*types.Struct)
	if !isStruct {
		return nil
	}
	var names []string
	for field := range structure.Fields() {
		if needsInternalType(field.Type()) {
			names = append(names, owner.Name()+"."+field.Name())
		}
	}
	return names
}

func unusableMethods(owner *types.TypeName) []string {
	named, isNamed := owner.Type().(*types.Named)
	if !isNamed {
		return nil
	}
	var names []string
	for method := range named.Methods() {
		if takesInternalType(method) {
			names = append(names, owner.Name()+"."+method.Name(), "(*"+owner.Name()+")."+method.Name())
		}
	}
	return names
}

func takesInternalType(function *types.Func) bool {
	for parameter := range function.Signature().Params().Variables() {
		if needsInternalType(parameter.Type()) {
			return true
		}
	}
	return false
}

// container is a pointer, slice, array, map or channel.
type container interface{ Elem() types.Type }

// needsInternalType reports whether writing the type down takes an import of an internal package.
func needsInternalType(t types.Type) bool {
	switch t := t.(type) {
	case *types.Named:
		return t.Obj().Pkg() != nil && isInternal(t.Obj().Pkg().Path())
	case container:
		return needsInternalType(t.Elem())
	}
	return false
}

func isInternal(importPath string) bool {
	return slices.Contains(strings.Split(importPath, "/"), "internal")
}
