package vcenter

import "sync"

// Reserve keeps the product's changes to a VM waiting until release is called, as a task of somebody else's does.
// That makes a helper of several steps safe beside a running product. It returns the VM as it is then, and fails if
// the VM is gone or the product is changing it at this instant.
func (v *VCenter) Reserve(vm VM) (current VM, release func(), ok bool) {
	turn := v.turnOf(vm.Ref)
	if !turn.TryLock() {
		return VM{}, nil, false
	}
	current, exists := v.describe(vm.Ref)
	if !exists {
		turn.Unlock()
		return VM{}, nil, false
	}
	return current, turn.Unlock, true
}

func (v *VCenter) turnOf(entity moRef) *sync.RWMutex {
	turn, _ := v.turns.LoadOrStore(entity, &sync.RWMutex{})
	return turn.(*sync.RWMutex)
}

// inTurn lets a change of the product's take effect once its object is not reserved.
func (c *call) inTurn(entity moRef, work func() outcome) outcome {
	if c.byProduct {
		turn := c.vcenter.turnOf(entity)
		turn.RLock()
		defer turn.RUnlock()
	}
	return work()
}
