// Package quota keeps the pools of some namespaces within their PoolQuotas.
//
// A VM's record is made first, and the VM only once each quota's status lists that record. Whoever changes the list
// reads the quota, then reads the records past the cache, and writes the quota only if it has not changed meanwhile.
// So no two can hand out the same room, and a crash at any point leaves at most an entry that the next reading drops.
package quota

import (
	"fmt"
	"math"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/poolforge/poolforge/api/v1alpha1"
)

// amount has a number for each dimension.
type amount [dimensions]int64

// Dimensions of an amount. Memory and disk are in bytes.
const (
	vms = iota
	cpu
	memory
	disk
	dimensions
)

var dimensionNames = [dimensions]string{"vms", "cpu", "memory", "disk"}

// unlimited is beyond any real amount, and leaves room to add and subtract.
const unlimited = math.MaxInt64 / 4

func amountOf(size v1alpha1.VMSize) amount {
	return amount{vms: 1, cpu: int64(size.CPUs), memory: size.MemoryMiB << 20, disk: size.DiskBytes}
}

// limitsOf rounds down, because half a CPU is of no use to a VM.
func limitsOf(hard v1alpha1.QuotaAmounts) amount {
	var limits amount
	for d, limit := range []*resource.Quantity{vms: hard.VMs, cpu: hard.CPU, memory: hard.Memory, disk: hard.Disk} {
		limits[d] = unlimited
		if limit != nil {
			limits[d] = int64(max(0, min(limit.AsApproximateFloat64(), unlimited)))
		}
	}
	return limits
}

// plus adds another amount a number of times, which may be negative.
func (a amount) plus(other amount, times int) amount {
	for d := range a {
		a[d] += other[d] * int64(times)
	}
	return a
}

// holds is how many VMs of a size fit into the amount. None does if any dimension is overdrawn.
func (a amount) holds(size amount) int {
	count := int64(math.MaxInt32 / 2)
	for d := range a {
		switch {
		case a[d] < 0:
			return 0
		case size[d] > 0:
			count = min(count, a[d]/size[d])
		}
	}
	return int(count)
}

func (a amount) isOverdrawn() bool { return a.holds(amount{}) == 0 }

func (a amount) quantity(dimension int) *resource.Quantity {
	if dimension == memory || dimension == disk {
		return resource.NewQuantity(a[dimension], resource.BinarySI)
	}
	return resource.NewQuantity(a[dimension], resource.DecimalSI)
}

func (a amount) stored() v1alpha1.QuotaAmounts {
	return v1alpha1.QuotaAmounts{VMs: a.quantity(vms), CPU: a.quantity(cpu), Memory: a.quantity(memory), Disk: a.quantity(disk)}
}

// describe gives what is used of each limit that applies.
func describe(used, limits amount) string {
	var parts []string
	for d, name := range dimensionNames {
		if limits[d] < unlimited {
			parts = append(parts, fmt.Sprintf("%s %s/%s", name, used.quantity(d), limits.quantity(d)))
		}
	}
	return strings.Join(parts, ", ")
}
