package main

import (
	"context"
	"errors"
	"fmt"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"

	"github.com/poolforge/poolforge/internal/sandbox/released"
)

// privateFolders hold the packages that no outside program can import, or is meant to.
var privateFolders = []string{"internal", "test", "hack", "cmd"}

// goAPI holds a module's public packages, by import path.
type goAPI map[string]*types.Package

func apiBreaks(ctx context.Context, before, after released.Tree) ([]string, error) {
	oldAPI, err := loadAPI(ctx, before.Dir)
	if err != nil {
		return nil, err
	}
	newAPI, err := loadAPI(ctx, after.Dir)
	if err != nil {
		return nil, err
	}
	return compareAPIs(oldAPI, newAPI), nil
}

func compareAPIs(before, after goAPI) []string {
	returnMovedTypes(before, after)
	var found findings
	for path, oldPackage := range before {
		newPackage := after[path]
		if newPackage == nil {
			found.add(path, "removed")
			continue
		}
		unusable := unusableNames(oldPackage)
		for _, change := range apidiff.Changes(oldPackage, newPackage).Changes {
			name, _, _ := strings.Cut(change.Message, ": ")
			if !change.Compatible && !slices.Contains(unusable, name) {
				found.add(path, "%s", change.Message)
			}
		}
	}
	return found.sorted()
}

// returnMovedTypes gives a type that has moved, and left an alias behind, its old package and name again.
// apidiff takes every such move for a break. This way it compares the type's fields and methods instead.
func returnMovedTypes(before, after goAPI) {
	for path, oldPackage := range before {
		newPackage := after[path]
		if newPackage == nil {
			continue
		}
		for _, name := range oldPackage.Scope().Names() {
			oldName, wasType := oldPackage.Scope().Lookup(name).(*types.TypeName)
			newName, isType := newPackage.Scope().Lookup(name).(*types.TypeName)
			if !wasType || !isType || oldName.IsAlias() || !newName.IsAlias() {
				continue
			}
			moved, isNamed := types.Unalias(newName.Type()).(*types.Named)
			if isNamed && newName.Exported() {
				*moved.Obj() = *types.NewTypeName(newName.Pos(), newPackage, name, moved)
			}
		}
	}
}

func loadAPI(ctx context.Context, dir string) (goAPI, error) {
	paths, err := publicPaths(ctx, dir)
	if err != nil {
		return nil, err
	}
	loaded, err := packages.Load(&packages.Config{Context: ctx, Dir: dir, Mode: packages.NeedName | packages.NeedTypes}, paths...)
	if err != nil {
		return nil, err
	}
	api := goAPI{}
	for _, p := range loaded {
		if len(p.Errors) > 0 {
			return nil, fmt.Errorf("load %s: %w", p.PkgPath, p.Errors[0])
		}
		api[p.PkgPath] = p.Types
	}
	return api, nil
}

// publicPaths lists the public packages first, so that only they and their imports need to be compiled.
func publicPaths(ctx context.Context, dir string) ([]string, error) {
	all, err := packages.Load(&packages.Config{Context: ctx, Dir: dir, Mode: packages.NeedName | packages.NeedModule}, "./...")
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, p := range all {
		if p.Module == nil {
			return nil, fmt.Errorf("list the packages of %s: %v", dir, p.Errors)
		}
		folder, _, _ := strings.Cut(strings.TrimPrefix(p.PkgPath, p.Module.Path+"/"), "/")
		if !slices.Contains(privateFolders, folder) && !isInternal(p.PkgPath) {
			paths = append(paths, p.PkgPath)
		}
	}
	if len(paths) == 0 {
		return nil, errors.New(dir + " has no public package")
	}
	return paths, nil
}
