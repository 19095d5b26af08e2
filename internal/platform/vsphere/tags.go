package vsphere

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/vmware/govmomi/vapi/rest"
	"github.com/vmware/govmomi/vapi/tags"

	"github.com/poolforge/poolforge/internal/problem"
)

const tagsField = "spec.vsphere.vmTags"

const reasonTagConflict = "TagConflict"

// tagMistakes keeps of the error of resolveTags what is wrong with the spec, and drops what only says that
// tags could not be read.
func tagMistakes(err error) error {
	joined, isJoined := err.(interface{ Unwrap() []error })
	if !isJoined {
		return nil
	}
	return errors.Join(filter(joined.Unwrap(), isTagMistake)...)
}

func isTagMistake(err error) bool {
	return problem.Is(err, tagKind.reason+"NotFound") || problem.Is(err, tagKind.reason+"Ambiguous") || problem.Is(err, reasonTagConflict)
}

// resolveTags returns the IDs of the tags, and refuses a set that no VM can carry.
func (s *Session) resolveTags(ctx context.Context, typed []string) ([]string, error) {
	var found []tag
	var ids []string
	var errs []error
	for i, entry := range typed {
		text := tidy(entry)
		if text == "" {
			continue
		}
		field := fmt.Sprintf("%s[%d]", tagsField, i)
		next, err := s.findTag(ctx, field, text)
		if err != nil {
			errs = append(errs, s.explain("reading tags", err))
			continue
		}
		if slices.Contains(ids, next.ID) {
			continue
		}
		errs = append(errs, s.checkCategory(field, next, found))
		found = append(found, next)
		ids = append(ids, next.ID)
	}
	return ids, errors.Join(errs...)
}

// checkCategory refuses a tag that its category does not allow on a VM, or not beside the earlier ones.
func (s *Session) checkCategory(field string, next tag, earlier []tag) error {
	category := next.category
	forVMs := func(kind string) bool { return strings.HasSuffix(kind, "VirtualMachine") }
	rival := slices.IndexFunc(earlier, func(other tag) bool { return other.CategoryID == next.CategoryID })
	var err error
	switch {
	case len(category.AssociableTypes) > 0 && !slices.ContainsFunc(category.AssociableTypes, forVMs):
		err = problem.Config(reasonTagConflict, "%s: the category of %v is not for VMs; remove the tag or change the category", field, next)
	case category.Cardinality == "SINGLE" && rival >= 0:
		err = problem.Config(reasonTagConflict, "%s: a VM can have only one tag of its category, so not both %v and %v; remove one",
			field, earlier[rival], next)
	}
	if err != nil {
		// The remedy may be to change the category, so it is read anew next time.
		s.tags.categories.drop(category.ID)
	}
	return err
}

// confirmTags keeps a VM from being made for a tag that was deleted after its name was looked up.
// A burst of VMs shares one request for all tags.
func (s *Session) confirmTags(ctx context.Context, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	list := func() ([]string, error) { return s.tagIDs(ctx) }
	existing, err := s.tags.listed.get(struct{}{}, burstShareAge, list)
	missing := func(id string) bool { return !slices.Contains(existing, id) }
	if err == nil && slices.ContainsFunc(ids, missing) {
		// The tag may be newer than the shared list.
		existing, err = s.tags.listed.get(struct{}{}, 0, list)
	}
	if err != nil {
		return s.explain("reading tags", err)
	}
	gone := filter(ids, missing)
	if len(gone) == 0 {
		return nil
	}
	s.tags.drop(gone)
	return notFound(tagKind, tagsField, gone[0], nil)
}

// Tag attaches the named tags to a VM in one request. Attaching one twice is harmless.
func (s *Session) Tag(ctx context.Context, vmID string, names []string) error {
	ids, err := s.resolveTags(ctx, names)
	if err != nil || len(ids) == 0 {
		return err
	}
	err = s.withTags(ctx, "AttachTags", func(ctx context.Context, manager *tags.Manager) error {
		return manager.AttachMultipleTagsToObject(ctx, ids, vmRef(vmID))
	})
	batch, refused := errors.AsType[tags.BatchErrors](err)
	unauthorized := func(e tags.BatchError) bool { return strings.Contains(strings.ToLower(e.Type), "unauthorized") }
	if rest.IsStatusError(err, http.StatusForbidden) || slices.ContainsFunc(batch, unauthorized) {
		return problem.Config(reasonNoPermission, "vCenter refuses to attach the tags; grant the account InventoryService.Tagging.AttachTag as a "+
			"global permission or on each tag, and InventoryService.Tagging.ObjectAttachable on the VM folder")
	}
	if refused {
		s.tags.drop(ids)
	}
	return s.explain("attaching tags", err)
}
