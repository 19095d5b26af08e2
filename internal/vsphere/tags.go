package vsphere

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/vmware/govmomi/vapi/rest"
	"github.com/vmware/govmomi/vapi/tags"

	"github.com/poolforge/poolforge/internal/metrics"
)

var tagKind = kind{noun: "tag", reason: "Tag"}

func (s *Session) withTags(ctx context.Context, method string, call func(context.Context, *tags.Manager) error) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return s.restLogin.with(ctx, func() error {
		metrics.Calls.WithLabelValues(method).Inc()
		return call(ctx, tags.NewManager(s.rest))
	})
}

func (s *Session) resolveTags(ctx context.Context, typed []string) ([]string, error) {
	var ids []string
	var errs []error
	for i, entry := range typed {
		text := tidy(entry)
		if text == "" {
			continue
		}
		id, err := s.tags.get(text, catalogAge, func() (id string, err error) {
			err = s.withTags(ctx, "FindTag", func(ctx context.Context, manager *tags.Manager) error {
				id, err = findTag(ctx, manager, fmt.Sprintf("spec.vsphere.vmTags[%d]", i), text)
				return err
			})
			return id, s.explain("reading tags", err)
		})
		if err != nil {
			errs = append(errs, err)
		} else if !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return ids, errors.Join(errs...)
}

func findTag(ctx context.Context, manager *tags.Manager, field, text string) (string, error) {
	if strings.HasPrefix(text, "urn:") {
		_, err := manager.GetTag(ctx, text)
		if rest.IsStatusError(err, http.StatusNotFound) {
			return "", notFound(tagKind, field, text, nil)
		}
		return text, err
	}
	categories, err := manager.GetCategories(ctx)
	if err != nil {
		return "", err
	}
	categoryNames := map[string]string{}
	for _, category := range categories {
		categoryNames[category.ID] = tidy(category.Name)
	}
	all, err := manager.GetTags(ctx)
	if err != nil {
		return "", err
	}
	var id string
	var names, candidates []string
	for _, tag := range all {
		category, name := categoryNames[tag.CategoryID], tidy(tag.Name)
		names = append(names, category+"/"+name)
		if text == name || text == category+"/"+name || text == category+":"+name {
			id, candidates = tag.ID, append(candidates, fmt.Sprintf("%s/%s (%s)", category, name, tag.ID))
		}
	}
	switch len(candidates) {
	case 0:
		return "", notFound(tagKind, field, text, names)
	case 1:
		return id, nil
	}
	return "", ambiguous(tagKind, field, text, candidates)
}

// confirmTags keeps a VM from being made for a tag that was deleted after its name was looked up.
func (s *Session) confirmTags(ctx context.Context, ids []string) error {
	for _, id := range ids {
		// The key differs from any spelling of a tag, which are remembered for much longer.
		if _, err := s.tags.get("\x00"+id, tagProofAge, func() (string, error) {
			return id, s.withTags(ctx, "FindTag", func(ctx context.Context, manager *tags.Manager) error {
				_, err := findTag(ctx, manager, "spec.vsphere.vmTags", id)
				return err
			})
		}); err != nil {
			return s.explain("reading tags", err)
		}
	}
	return nil
}

// tagProofAge lets a burst of VMs share one look at each tag.
const tagProofAge = 5 * time.Second

// Tag attaches the named tags to a VM. Attaching one twice is harmless.
func (s *Session) Tag(ctx context.Context, vmID string, names []string) error {
	ids, err := s.resolveTags(ctx, names)
	if err != nil || len(ids) == 0 {
		return err
	}
	err = s.withTags(ctx, "AttachTags", func(ctx context.Context, manager *tags.Manager) error {
		return manager.AttachMultipleTagsToObject(ctx, ids, vmRef(vmID))
	})
	if err != nil {
		s.tags.forget()
	}
	return s.explain("attaching tags", err)
}
