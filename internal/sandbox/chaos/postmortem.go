package chaos

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/poolforge/poolforge/internal/sandbox/proc"
)

// lastOperations is how much of vCenter's log a post-mortem shows.
const lastOperations = 40

// postMortem describes the world of a failed run. What cannot be read is left out.
func (r *run) postMortem(ctx context.Context) string {
	var lines []string
	add := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	pools, _ := r.pools(ctx)
	for _, pool := range pools {
		add("Pool %s %s %s", pool.Name, asJSON(pool.Spec), asJSON(pool.Status))
	}
	members, _ := r.VsphereAgents(ctx)
	for _, member := range members {
		add("VsphereAgent %s %s", member.Name, asJSON(member.Status))
	}
	for _, vm := range r.VCenter.VMs() {
		add("VM %s %s BIOS=%s instance=%s on=%t Agent=%s", vm.Name, vm.Ref.Value, vm.UUID, vm.InstanceUUID, vm.PoweredOn, r.Hub.Actors.AgentOf(vm))
	}
	for _, agent := range r.Agents() {
		add("Agent %s %v %s %s", agent.Name, agent.Labels, asJSON(agent.Spec), agent.Status.DebugInfo.State)
	}
	for _, machine := range r.AgentMachines() {
		add("AgentMachine %s %s ready=%t", machine.Name, asJSON(machine.Status.AgentRef), machine.Status.Ready)
	}
	operations := r.VCenter.Operations()
	for _, operation := range operations[max(0, len(operations)-lastOperations):] {
		add("%s (by Poolforge: %t)", operation, operation.ByProduct)
	}
	for _, p := range r.products {
		add("%s", proc.Tail(p.LogFile))
	}
	return strings.Join(lines, "\n")
}

func asJSON(value any) string {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err.Error()
	}
	return string(encoded)
}
