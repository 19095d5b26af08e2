package lifecycle

import (
	"maps"
	"time"

	hypershift "github.com/openshift/hypershift/api/hypershift/v1beta1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/hub/memory"
	"github.com/poolforge/poolforge/internal/platform/fake"
)

// afterCall runs meddle once, when the first call of a method to the platform has taken effect and before the product
// has its reply. The test fails if that call never comes.
func (w *world) afterCall(method string, meddle func()) {
	once := w.exactlyOnce("a call of "+method, meddle)
	earlier := w.cloud.After
	w.cloud.After = func(call fake.Call) error {
		err := earlier(call)
		if call.Method == method {
			once()
		}
		return err
	}
}

// beforeRequest runs meddle once, just before the API server gets the product's first request of that sort.
// The test fails if that request never comes.
func (w *world) beforeRequest(verb, kind string, meddle func()) {
	once := w.exactlyOnce("a request to "+verb+" "+kind, meddle)
	w.api.Before = func(request memory.Request) error {
		if request.Verb == verb && request.Kind == kind {
			once()
		}
		return nil
	}
}

func (w *world) exactlyOnce(moment string, meddle func()) func() {
	done := false
	w.t.Cleanup(func() { assert.True(w.t, done, "the product never made %s", moment) })
	return func() {
		if !done {
			done = true
			meddle()
		}
	}
}

// passWhile is pass, but meddle has the last word on the hub before each of the product's turns.
func (w *world) passWhile(duration time.Duration, meddle func()) {
	for range duration / roundLength {
		w.hub.reconcile()
		meddle()
		w.product.work()
		time.Sleep(roundLength)
	}
}

// hubUntil runs only the hub's controllers, until something holds.
func (w *world) hubUntil(what string, holds func() bool) {
	w.t.Helper()
	for range 20 {
		if holds() {
			return
		}
		w.hub.reconcile()
	}
	require.FailNow(w.t, "still waiting until "+what, w.describe())
}

// removeMachines scales the NodePool to zero, and gives the product no turn until the Machines are gone.
func (w *world) removeMachines() {
	w.t.Helper()
	w.scale(0)
	w.hubUntil("the Machines are gone", func() bool { return len(w.machines()) == 0 })
}

// erase deletes an object in spite of its finalizers.
func (w *world) erase(object client.Object) {
	w.api.Delete(object)
	memory.Edit(w.api, object, func(object client.Object) { object.SetFinalizers(nil) })
}

// annotate sets an annotation on any object.
func (w *world) annotate(object client.Object, key, value string) {
	memory.Edit(w.api, object, func(object client.Object) {
		annotations := map[string]string{}
		maps.Copy(annotations, object.GetAnnotations())
		annotations[key] = value
		object.SetAnnotations(annotations)
	})
}

// publishNewISO gives the InfraEnv another download URL.
func (w *world) publishNewISO() {
	memory.Edit(w.api, newInfraEnv(), func(infraEnv *hub.InfraEnv) { infraEnv.Status.ISODownloadURL += "?again" })
}

// selectAgents replaces the selector of a NodePool, for the Machines that it makes from now on.
func (w *world) selectAgents(name string, selector *metav1.LabelSelector) {
	memory.Edit(w.api, &hypershift.NodePool{ObjectMeta: named(name)}, func(nodePool *hypershift.NodePool) {
		nodePool.Spec.Platform.Agent.AgentLabelSelector = selector
	})
}
