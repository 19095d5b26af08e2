package vsphere_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/vmware/govmomi/vapi/tags"

	"github.com/poolforge/poolforge/internal/problem"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
)

func (s *site) tagIn(category tags.Category, name string) string {
	id, err := s.CreateTagIn(s.t.Context(), category, name)
	s.must(err)
	return id
}

func TestTagsThatNoVMCanCarryAreRefused(t *testing.T) {
	s := newSite(t)
	stage := tags.Category{Name: "stage", Cardinality: "SINGLE"}
	blue := s.tagIn(stage, "blue")
	s.tagIn(stage, "green")
	s.tagIn(tags.Category{Name: "tier", Cardinality: "MULTIPLE", AssociableTypes: []string{"Datastore"}}, "gold")

	s.spec.VSphere.VMTags = []string{blue, "stage/green"}
	s.refuses("TagConflict", "vmTags[1]", "stage/blue and stage/green")
	s.spec.VSphere.VMTags = []string{"gold"}
	s.refuses("TagConflict", "vmTags[0]", "not for VMs")

	s.spec.VSphere.VMTags = []string{blue, "stage/blue"}
	vm := s.build()
	require.NoError(t, s.session.Tag(t.Context(), vm.Ref.Value, s.spec.VSphere.VMTags))
	assert.ErrorContains(t, s.session.Tag(t.Context(), vm.Ref.Value, []string{"green"}), "cardinality")
}

func TestTagNamesSurviveAnExpiredLoginAndCostLittle(t *testing.T) {
	s := newSite(t)
	for i := range 40 {
		s.tagIn(tags.Category{Name: "others", Cardinality: "MULTIPLE"}, fmt.Sprint("other-", i))
	}
	env := tags.Category{Name: "env", Cardinality: "MULTIPLE"}
	want := []string{s.tagIn(env, "a"), s.tagIn(env, "b"), s.tagIn(env, "c")}

	s.spec.VSphere.VMTags = []string{"env/a"}
	s.build()
	assert.Less(t, s.Calls().Total("rest"), 12, "the tags of other categories are not read")

	for _, names := range [][]string{{"env/a", "env/b"}, {"env/a", "env/b", "c"}} {
		s.must(s.ExpireRESTSessions(t.Context()))
		s.spec.VSphere.VMTags = names
		s.build()
	}

	before := s.Calls()
	for _, vm := range s.burst(4) {
		require.NoError(t, s.session.Tag(t.Context(), vm.Ref.Value, s.spec.VSphere.VMTags))
		attached, err := s.Tags(t.Context(), vm)
		require.NoError(t, err)
		assert.ElementsMatch(t, want, attached)
	}
	calls := s.Calls().Since(before)
	assert.Equal(t, 4, calls.Total("rest POST"), "one request for each VM, however many tags")
	assert.LessOrEqual(t, calls.Total("rest GET"), 4, "at most one look at all tags for each VM")
}

func TestTagServiceThatIsDownHoldsUpABurstOnce(t *testing.T) {
	t.Parallel()
	for name, state := range map[string]vcenter.TagService{
		"hangs": vcenter.TagsHang, "is unavailable": vcenter.TagsUnavailable, "forbids": vcenter.TagsForbidden,
	} {
		for _, loggedIn := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", logged in ", loggedIn), func(t *testing.T) {
				t.Parallel()
				s := newSite(t)
				s.spec.VSphere.VMTags = []string{s.tagIn(tags.Category{Name: "env", Cardinality: "MULTIPLE"}, "prod")}
				if loggedIn {
					_, err := s.resolve()
					require.NoError(t, err)
				}
				s.SetTagService(state)
				s.build()

				// Two requests that each waited for their timeout would take longer.
				began := time.Now()
				for range 3 {
					vm := s.build()
					require.Error(t, s.session.Tag(t.Context(), vm.Ref.Value, s.spec.VSphere.VMTags))
				}
				assert.Less(t, time.Since(began), 10*time.Second)
				s.SetTagService(vcenter.TagsUp)
			})
		}
	}
}

func TestOnlyTheInspectionReportsATagServiceThatIsDown(t *testing.T) {
	s := newSite(t)
	s.spec.VSphere.VMTags = []string{"missing"}
	s.SetTagService(vcenter.TagsUnavailable)
	inv, err := s.session.Inventory(t.Context(), 0)
	require.NoError(t, err)

	_, err = s.session.Inspect(t.Context(), inv, &s.spec)
	assertProblem(t, err, "TagServiceDown", "503")
	_, err = s.resolve()
	require.NoError(t, err)

	s.SetTagService(vcenter.TagsUp)
	refused := func() bool {
		_, err := s.session.Resolve(t.Context(), inv, &s.spec)
		return problem.Is(err, "TagNotFound")
	}
	assert.Eventually(t, refused, time.Minute, 100*time.Millisecond)
}

func TestAMissingTagStopsOnlyAPoolThatHasMadeNoVM(t *testing.T) {
	h := newHarness(t)
	existing := h.site.spec.VSphere.VMTags[0]
	vm := h.site.build()
	h.site.spec.VSphere.VMTags = []string{"deleted", existing}
	pool := poolWith("workers", h.site.spec)
	_, err := h.open(pool).Check(t.Context())
	assertProblem(t, err, "TagNotFound", "spec.vsphere.vmTags[0]")

	pool.Status.NextSerial = 1
	_, err = h.open(pool).Check(t.Context())
	require.NoError(t, err)
	err = h.site.session.Tag(t.Context(), vm.Ref.Value, h.site.spec.VSphere.VMTags)
	assertProblem(t, err, "TagNotFound", "spec.vsphere.vmTags[0]")
	attached, err := h.site.Tags(t.Context(), vm)
	require.NoError(t, err)
	assert.Equal(t, []string{existing}, attached)
}
