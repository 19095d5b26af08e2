package slots

import (
	"context"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/addresses"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/observe"
)

// Inspect opens the book of a pool that no worker need have seen, for a command that has asked the platform for its networks.
func Inspect(ctx context.Context, live client.Reader, world *observe.World, networks []v1alpha1.DomainNetworks) *Book {
	// The hub may lack the records' CRD. The slots say by themselves which are held.
	members, _ := hub.ListMembers(ctx, live, world.Pool.Key(), client.InNamespace(world.Pool.Namespace))
	return AsIfSurveyed(ctx, live, world, networks).Open(members)
}

// AsIfSurveyed reads the ledger of a spec that no survey has seen, as if one had found those networks.
func AsIfSurveyed(ctx context.Context, live client.Reader, world *observe.World, networks []v1alpha1.DomainNetworks) *Ledger {
	pool := *world.Pool
	pool.Status = pool.Status.DeepCopy()
	pool.Status.Networks = networks
	pool.Status.Survey.ReadyGeneration = pool.Generation
	surveyed := *world
	surveyed.Pool = &pool
	return Read(ctx, live, live, &surveyed)
}

// Room is for how many more VMs there are addresses at most, once the providers have answered every claim.
func (b *Book) Room() int {
	room := 0
	counted := map[*addresses.Entry]bool{}
	for _, group := range b.layout.Groups {
		scarcest := slices.MinFunc(group.Entries, func(x, y *addresses.Entry) int { return b.expected(x) - b.expected(y) })
		if !counted[scarcest] {
			room += b.expected(scarcest)
		}
		counted[scarcest] = true
	}
	return min(room, mostFree)
}

// expected is how many free addresses an entry has once its claims are answered.
func (b *Book) expected(entry *addresses.Entry) int {
	return b.count(entry).free + max(0, entry.Count-entry.Size())
}
