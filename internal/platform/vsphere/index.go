package vsphere

import (
	"slices"
	"strings"
	"sync"
)

// typeIndex has an inventory's objects of one type.
type typeIndex struct {
	all []*node

	// byName is built on first use, since most inventories are never asked for a VM by its name.
	byName     map[string][]*node
	byNameOnce sync.Once
}

func (inv *Inventory) addNode(ref moRef) {
	n := newNode(ref)
	inv.nodes[ref] = n
	if inv.byType[ref.Type] == nil {
		inv.byType[ref.Type] = &typeIndex{}
	}
	index := inv.byType[ref.Type]
	index.all = append(index.all, n)
}

// ofType returns all objects of a type, in a slice that is shared.
func (inv *Inventory) ofType(objectType string) []*node {
	index := inv.byType[objectType]
	if index == nil {
		return nil
	}
	return index.all
}

// withID returns the object of a type that has an ID, written with or without that type, or nil.
func (inv *Inventory) withID(objectType, id string) *node {
	return inv.nodes[moRef{Type: objectType, Value: strings.TrimPrefix(id, objectType+":")}]
}

// withPath returns the objects of a type whose name or end of path is text.
func (inv *Inventory) withPath(objectType, text string) []*node {
	index := inv.byType[objectType]
	if index == nil {
		return nil
	}
	index.byNameOnce.Do(index.indexNames)
	var found []*node
	// A name can hold slashes, so it may begin after any of them.
	for name, more := text, true; more; _, name, more = strings.Cut(name, "/") {
		for _, n := range index.byName[name] {
			if n.answersTo(text) && !slices.Contains(found, n) {
				found = append(found, n)
			}
		}
	}
	return found
}

func (t *typeIndex) indexNames() {
	t.byName = make(map[string][]*node, len(t.all))
	for _, n := range t.all {
		for _, name := range n.spellings() {
			t.byName[name] = append(t.byName[name], n)
		}
	}
}

// subfolder names a folder by its parent.
type subfolder struct {
	parent *node
	name   string
}

// indexFolders needs every folder's name and parent to be set.
func (inv *Inventory) indexFolders() {
	folders := inv.ofType(folderType)
	inv.subfolders = make(map[subfolder]*node, len(folders))
	for _, folder := range folders {
		for _, name := range []string{displayed(folder.name), folder.name} {
			key := subfolder{parent: folder.parent, name: name}
			if inv.subfolders[key] == nil {
				inv.subfolders[key] = folder
			}
		}
	}
}
