package preflight

import (
	"context"
	"time"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/iso"
	"github.com/poolforge/poolforge/internal/observe"
	"github.com/poolforge/poolforge/internal/problem"
	"github.com/poolforge/poolforge/internal/slots"
)

// checkAddresses judges spec.staticAddresses, for a pool that has any.
func (c *checker) checkAddresses(ctx context.Context, r *Report, pool *hub.Pool, need needs) {
	if len(pool.Spec.StaticAddresses) == 0 {
		return
	}
	world, err := observe.Read(ctx, c.hub, pool)
	if err != nil {
		_, invalid := (&observe.World{Pool: pool}).Layout()
		r.fail(Addresses, invalid)
		r.skip("the hub", Addresses)
		return
	}
	networks := c.networksOf(ctx, r, pool)
	// The preview of changes goes by these too.
	if networks != nil {
		pool.Status.Networks = networks
	}
	book := slots.Inspect(ctx, c.hub, world, networks)
	for _, obstacle := range problem.All(book.Obstacle()) {
		// The worker may be allowed to read what this user is not.
		result := Failed
		if obstacle.Reason == slots.ReasonUnreadable {
			result = Warning
		}
		r.add(Addresses, result, obstacle.Reason, "%s", obstacle.Message)
	}
	if book.Obstacle() != nil || r.fail(Addresses, book.Changes(slots.Demand{}).Refusal) {
		return
	}
	if book.Blocks() {
		r.skip("the InfraEnv and the networks", Addresses)
		return
	}
	service := iso.Client{CAFile: c.ISOCAFile, Allowed: c.Allowed.ImageHosts}
	_, err = service.Hosts(ctx, world.InfraEnv.Status.DebugInfo.StaticNetworkDownloadURL)
	r.fail(Addresses, err)
	checkSupply(r, book, need)
}

// networksOf returns nil if the pool's names are not all found, which other checks report.
func (c *checker) networksOf(ctx context.Context, r *Report, pool *hub.Pool) []v1alpha1.DomainNetworks {
	if !r.passed(Inventory) {
		return nil
	}
	_, cloud, err := (&Subject{Pool: pool, checker: c}).LogInToVCenter(ctx)
	if r.fail(Addresses, err) {
		return nil
	}
	site, err := cloud.Check(ctx)
	r.fail(Addresses, err)
	return site.Networks
}

func checkSupply(r *Report, book *slots.Book, need needs) {
	clash := book.Clash()
	if clash.Reason != "" {
		r.add(Addresses, Warning, clash.Reason, "%s", clash.Message)
	}
	shortage := book.Shortage(time.Now())
	if shortage.Reason == slots.ReasonNotAllocated {
		r.add(Addresses, Warning, shortage.Reason, "%s", shortage.Message)
	}
	room := int64(book.Room())
	switch {
	case room == 0 && need.newVMs > 0:
		r.add(Addresses, Failed, shortage.Reason, "%d more VMs are wanted, but %s", need.newVMs, shortage.Message)
	case room == 0 || room < need.newVMs:
		r.add(Addresses, Warning, "FewAddresses", "there are addresses for only %d more VMs; add some to spec.staticAddresses", room)
	default:
		r.add(Addresses, Passed, "", "the InfraEnv selects the pool's slots, and there are addresses for %d more VMs", room)
	}
}
