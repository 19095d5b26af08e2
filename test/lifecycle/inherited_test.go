package lifecycle

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub/memory"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/platform/fake"
)

// inherit leaves a node's record and marker as agent-forge-operator v1.3 would have them.
func (w *world) inherit(vm *fake.VM, markerUID string, edit func(*v1alpha1.AgentStatus)) {
	memory.Edit(w.api, w.memberOf(vm), func(member *v1alpha1.VsphereAgent) {
		member.Status = v1alpha1.AgentStatus{VM: member.Status.VM}
		edit(&member.Status)
	})
	w.cloud.Edit(func() { vm.Marker = platform.Marker{UID: markerUID} })
	w.pass(2 * time.Minute)
}

func TestAnInheritedVMMustCarryTheRecordedOwner(t *testing.T) {
	for marker, isOurs := range map[string]bool{"the owner": true, "another": false, "": false} {
		t.Run(marker, func(t *testing.T) {
			run(t, func(w *world) {
				node := w.node()
				w.inherit(node, marker, func(status *v1alpha1.AgentStatus) { status.VM.OwnerUID = "the owner" })
				w.scale(0)
				w.pass(5 * time.Minute)
				assert.Equal(t, isOurs, !w.exists(node))
			})
		})
	}
}

func TestAVMThatWasKnownOnlyByItsAgentIsNeverDestroyed(t *testing.T) {
	run(t, func(w *world) {
		node := w.node()
		w.inherit(node, "", func(status *v1alpha1.AgentStatus) { status.VM.Source = v1alpha1.SourceDiscoveredAgent })
		w.scale(0)
		w.pass(5 * time.Minute)
		w.requireRunning(node)

		w.api.Delete(w.pool())
		w.settle()
		assert.Nil(t, w.pool())
		w.requireRunning(node)
	})
}

func TestAnInheritedEjectionIsFinishedThoughTheSpecAsksForNone(t *testing.T) {
	run(t, func(w *world) {
		node := w.node()
		w.inherit(node, "", func(status *v1alpha1.AgentStatus) { status.ISOEjection = &v1alpha1.ISOEjection{VMName: node.Name} })
		assert.Empty(t, node.Image)
		assert.Nil(t, w.memberOf(node).Status.ISOEjection)
	})
}

func TestAVMThatIsAdoptedWhileTheFirstDomainDrainsIsDrained(t *testing.T) {
	run(t, func(w *world) {
		node := w.node(twoDomains)
		w.edit(domainIn(v1alpha1.DomainDraining))
		memory.Edit(w.api, w.memberOf(node), func(member *v1alpha1.VsphereAgent) {
			delete(member.Annotations, v1alpha1.AnnotationFailureDomain)
		})
		w.inherit(node, "", func(*v1alpha1.AgentStatus) {})
		w.pass(10 * time.Minute)
		w.requireGone(node)
		assert.Equal(t, map[string]int{"b": 1}, w.nodesByDomain())
	})
}
