package vcenter

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/vmware/govmomi/vapi/tags"

	"github.com/poolforge/poolforge/internal/sandbox/wire"
)

// CreateTag makes a tag, and its category if that is missing, and returns the tag's ID.
func (v *VCenter) CreateTag(ctx context.Context, category, name string) (string, error) {
	return v.CreateTagIn(ctx, tags.Category{Name: category, Cardinality: "MULTIPLE"}, name)
}

// CreateTagIn is CreateTag for a category with settings of its own.
func (v *VCenter) CreateTagIn(ctx context.Context, category tags.Category, name string) (string, error) {
	manager := v.TagManager()
	categories, err := manager.GetCategories(ctx)
	if err != nil {
		return "", err
	}
	i := slices.IndexFunc(categories, func(c tags.Category) bool { return c.Name == category.Name })
	if i >= 0 {
		category = categories[i]
	} else {
		category.ID, err = manager.CreateCategory(ctx, &category)
		if err != nil {
			return "", err
		}
	}
	return manager.CreateTag(ctx, &tags.Tag{Name: name, CategoryID: category.ID})
}

// Tags returns the IDs of the tags attached to a VM.
func (v *VCenter) Tags(ctx context.Context, vm VM) ([]string, error) {
	return v.TagManager().ListAttachedTags(ctx, vm.Ref)
}

// TagService is the state of the REST endpoint, which serves tags apart from the rest of vCenter.
type TagService int

// States of the tag service.
const (
	TagsUp TagService = iota
	// TagsUnavailable answers every request with 503.
	TagsUnavailable
	// TagsForbidden answers every request with 403.
	TagsForbidden
	// TagsHang answers no request.
	TagsHang
)

// SetTagService applies to the product's later requests.
func (v *VCenter) SetTagService(state TagService) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.tagService = state
}

// failREST treats a request as a tag service that is not up does, and reports whether it did.
func (f front) failREST(w http.ResponseWriter, r *http.Request) bool {
	f.mu.Lock()
	state := f.tagService
	f.mu.Unlock()
	switch state {
	case TagsUp:
		return false
	case TagsUnavailable:
		http.Error(w, "no healthy upstream", http.StatusServiceUnavailable)
	case TagsForbidden:
		http.Error(w, unauthorized, http.StatusForbidden)
	case TagsHang:
		// The server notices that the client has left only once the body is read.
		_, _ = io.Copy(io.Discard, r.Body)
		select {
		case <-r.Context().Done():
		case <-f.closed:
		}
		wire.Drop()
	}
	return true
}

const unauthorized = `{"type":"com.vmware.vapi.std.errors.unauthorized"}`

// attachment is the body of a request to attach tags.
type attachment struct {
	Object struct{ Type, ID string } `json:"object_id"`
	TagIDs []string                  `json:"tag_ids"`
}

// refuseAttachment answers a request to attach tags that vCenter would refuse, and reports whether it did.
func (f front) refuseAttachment(w http.ResponseWriter, r *http.Request) bool {
	body, err := io.ReadAll(r.Body)
	var asked attachment
	if err == nil {
		err = json.Unmarshal(body, &asked)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return true
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	single, ok := strings.CutPrefix(path.Base(r.URL.Path), "id:")
	if ok {
		asked.TagIDs = []string{single}
	}
	object := moRef{Type: asked.Object.Type, Value: asked.Object.ID}
	if f.registry.Get(object) == nil {
		http.Error(w, `{"type":"com.vmware.vapi.std.errors.not_found"}`, http.StatusNotFound)
		return true
	}
	if f.authorize(need{global, "InventoryService.Tagging.AttachTag"}, need{object, "InventoryService.Tagging.ObjectAttachable"}) != nil {
		http.Error(w, unauthorized, http.StatusForbidden)
		return true
	}
	refusal, err := f.categoryRefusal(r.Context(), object, asked.TagIDs)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return true
	}
	if refusal != "" {
		// A batch reports its failures inside an answer with status 200.
		_, _ = io.WriteString(w, `{"value":{"success":false,"error_messages":[{"id":"cis.tagging.error","default_message":"`+refusal+`"}]}}`)
	}
	return refusal != ""
}

// categoryRefusal says which rule of a category the object would break with these tags added, if any.
func (v *VCenter) categoryRefusal(ctx context.Context, object moRef, added []string) (string, error) {
	manager := v.TagManager()
	attached, err := manager.ListAttachedTags(ctx, object)
	if err != nil {
		return "", err
	}
	used := map[string]bool{}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(append(attached, added...)))) {
		tag, err := manager.GetTag(ctx, id)
		if err != nil {
			continue // The simulator has the right answer for a tag that does not exist.
		}
		category, err := manager.GetCategory(ctx, tag.CategoryID)
		if err != nil {
			return "", err
		}
		if category.Cardinality == "SINGLE" && used[category.ID] {
			return "Tagging cardinality violation", nil
		}
		if len(category.AssociableTypes) > 0 && !slices.Contains(category.AssociableTypes, object.Type) {
			return "Tagging associable types violation", nil
		}
		used[category.ID] = true
	}
	return "", nil
}
