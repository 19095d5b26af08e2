package vsphere

import (
	"context"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/poolforge/poolforge/internal/problem"
)

// folderPath is a VM folder: the deepest part that exists, and the names to create below it.
type folderPath struct {
	existing *node
	missing  []string
}

type folderKey struct {
	parent moRef
	name   string
}

func (inv *Inventory) findFolder(dc *node, typed string) (folderPath, error) {
	root := inv.nodes[dc.vmFolder]
	if root == nil {
		return folderPath{}, problem.Config(reasonNoPermission, "the account cannot see the VM folders of %v; grant it access", dc)
	}
	text := tidy(typed)
	rootPath := displayed(root.path()) + "/"
	rest, absolute := strings.CutPrefix("/"+strings.TrimPrefix(text, "/")+"/", rootPath)
	if !absolute && !strings.Contains(text, "..") {
		rest, absolute = strings.CutPrefix(path.Clean("/"+text)+"/", rootPath)
	}
	if !absolute {
		if strings.HasPrefix(text, "/") && text != "/" {
			return folderPath{}, problem.Config("InvalidFolder",
				"spec.vsphere.folder: %q is not below %s; start it with that, or leave out the first slash", text, rootPath)
		}
		rest = strings.TrimPrefix(text, "./") + "/"
	}
	found := descend(root, rest)
	if found.existing == root && len(found.missing) == 1 {
		for _, n := range inv.nodes {
			if n.ref.Type == "Folder" && n.hasID(text) && strings.HasPrefix(n.path()+"/", root.path()+"/") {
				return folderPath{existing: n}, nil
			}
		}
	}
	if slices.Contains(found.missing, "..") {
		return folderPath{}, problem.Config("InvalidFolder", `spec.vsphere.folder: %q contains ".."; write the path from the VM root`, text)
	}
	return found, nil
}

// descend follows rest, which ends in a slash. The longest name wins, so that a folder "a/b" is not read as two.
func descend(at *node, rest string) folderPath {
	rest = strings.TrimLeft(rest, "/")
	var next *node
	remaining := rest
	for _, child := range at.children {
		for _, name := range []string{displayed(child.name), child.name} {
			if after, ok := strings.CutPrefix(rest, name+"/"); ok && child.ref.Type == "Folder" && len(after) < len(remaining) {
				next, remaining = child, after
			}
		}
	}
	if next != nil {
		return descend(next, remaining)
	}
	found := folderPath{existing: at}
	for name := range strings.SplitSeq(rest, "/") {
		if name != "" && name != "." {
			found.missing = append(found.missing, displayed(name))
		}
	}
	return found
}

// EnsureFolder creates what is missing of the placement's folder and returns its ID.
func (s *Session) EnsureFolder(ctx context.Context, p *Placement) (string, error) {
	at := p.folder.existing.ref
	for _, name := range p.folder.missing {
		var err error
		at, err = s.folders.get(folderKey{at, name}, time.Minute, func() (moRef, error) {
			created, err := object.NewFolder(s.vim, at).CreateFolder(ctx, name)
			if duplicate, exists := faultOf(err).(*types.DuplicateName); exists && duplicate.Object.Type == "Folder" {
				return duplicate.Object, nil
			} else if err != nil {
				return moRef{}, err
			}
			return created.Reference(), nil
		})
		if err != nil {
			if isGone(err) {
				s.folders.forget()
				s.doubt()
			}
			return "", s.explain("creating the folder "+name, err)
		}
	}
	return at.Value, nil
}

// ExistingFolder returns the ID of the deepest part of the placement's folder that exists.
func (p *Placement) ExistingFolder() string { return p.folder.existing.ref.Value }
