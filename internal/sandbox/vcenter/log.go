package vcenter

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/vmware/govmomi/vim25/types"
)

// Kind is what was done to a VM.
type Kind string

// The operations that are logged. A clone counts as Create.
const (
	Create     Kind = "create"
	PowerOn    Kind = "power-on"
	PowerOff   Kind = "power-off"
	Destroy    Kind = "destroy"
	Unregister Kind = "unregister"
)

// Operation is one attempt to change a VM.
type Operation struct {
	Time       time.Time
	Kind       Kind
	Name, UUID string
	// InstanceUUID tells a VM from its copies.
	InstanceUUID string
	// ByProduct is false for calls through Admin.
	ByProduct bool
	// Fault names the fault of a failed attempt, such as "DuplicateName".
	Fault string
	// UsedBy describes what used the VM when the product stopped or removed it.
	UsedBy string
}

func (o Operation) String() string {
	text := fmt.Sprintf("%s %s %s", o.Time.Format("15:04:05.000"), o.Kind, o.Name)
	if o.Fault != "" {
		text += " failed with " + o.Fault
	}
	if o.UsedBy != "" {
		text += " while used by " + o.UsedBy
	}
	return text
}

// operation begins a log entry, just before the effect.
func (c *call) operation(kind Kind, vm VM) Operation {
	operation := Operation{Kind: kind, Name: vm.Name, UUID: vm.UUID, InstanceUUID: vm.InstanceUUID, ByProduct: c.byProduct}
	if c.byProduct && kind != Create && kind != PowerOn {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		var err error
		operation.UsedBy, err = c.vcenter.guests.UsedBy(ctx, vm)
		if err != nil {
			// A check that could not be made must not pass.
			operation.UsedBy = fmt.Sprintf("unknown (%v)", err)
		}
	}
	return operation
}

func (v *VCenter) record(operation Operation, fault types.BaseMethodFault) {
	if fault != nil {
		operation.Fault = faultName(fault)
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	operation.Time = time.Now()
	v.log = append(v.log, operation)
}

// Operations returns the whole log, oldest first.
func (v *VCenter) Operations() []Operation {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.Clone(v.log)
}

// Count returns how many operations of a kind the product has completed.
func (v *VCenter) Count(kind Kind) int {
	v.mu.Lock()
	defer v.mu.Unlock()
	count := 0
	for _, o := range v.log {
		if o.ByProduct && o.Kind == kind && o.Fault == "" {
			count++
		}
	}
	return count
}

// Violations returns the product's attempts to stop or remove a VM that a Machine was using.
func (v *VCenter) Violations() []Operation {
	return slices.DeleteFunc(v.Operations(), func(o Operation) bool { return o.UsedBy == "" })
}
