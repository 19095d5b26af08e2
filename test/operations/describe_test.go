package operations

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/test/rig"
)

func TestDescribeTellsOneStoryUnderEveryName(t *testing.T) {
	r := rig.New(t, sandbox.ClusterOptions{SeparateAgentNamespace: true})
	sh := shellOn(t, r.Hub)
	r.Must(r.Scale(t.Context(), 1))
	r.Apply(nil)
	r.Until("a Machine waits", func() bool { return len(r.Machines()) == 1 })
	machine := r.Machines()[0].Name
	assert.Contains(t, sh.poolforge(3, "describe", machine, "-n", r.Namespace).stderr, "still waits for a host")

	r.Start()
	r.Settle(1, 0)
	r.Until("the node has joined", func() bool { return r.Machines()[0].Status.NodeRef != nil })
	node := r.Machines()[0].Status.NodeRef.Name
	vm := memberIn(r, v1alpha1.PhaseBound).Name
	// With no worker the record stands still.
	r.Worker.Kill()

	told := sh.poolforge(0, "describe", vm, "-n", r.Namespace).stdout
	assert.Regexp(t, `Node: +`+node+`\n`, told)
	assert.Regexp(t, `Page: +pool/`+r.Namespace+`/workers/`+vm+`/life\n`, told)
	assert.Regexp(t, `(?s)was powered on.*registered the Agent `+r.Agents()[0].Name+`.*the Machine `+machine+` took the Agent`, told)
	assert.Equal(t, told, sh.poolforge(0, "describe", " Node/"+strings.ToUpper(node), "-A").stdout)
	assert.Equal(t, told, sh.poolforge(0, "describe", r.ControlPlaneNamespace+"/"+machine).stdout)
	asJSON := sh.poolforge(0, "describe", "machine/"+machine, "-n", r.Namespace, "-o", "json").stdout
	assert.Equal(t, vm, decode[struct{ Name string }](t, asJSON).Name)
	assert.Contains(t, sh.poolforge(3, "describe", "absent", "-n", r.Namespace).stderr, "VM finished")
}
