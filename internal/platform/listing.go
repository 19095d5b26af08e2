package platform

import "time"

// Listing is the VMs of a platform at one time. Pools share it, so nobody changes it once it is handed out.
type Listing struct {
	// TakenAt is a time before the read began.
	TakenAt time.Time
	// VMs are by ID.
	VMs map[string]*Summary

	byPool map[string][]*Summary
}

// NewListing returns a listing with no VMs.
func NewListing(takenAt time.Time) *Listing {
	return &Listing{TakenAt: takenAt, VMs: map[string]*Summary{}, byPool: map[string][]*Summary{}}
}

// Add lists a VM that is not listed yet.
func (l *Listing) Add(vm Summary) {
	l.VMs[vm.ID] = &vm
	pool := vm.Marker.Pool
	if pool != "" {
		l.byPool[pool] = append(l.byPool[pool], &vm)
	}
}

// OfPool returns the VMs whose marker names the pool "<namespace>/<name>". The slice is shared like the listing.
func (l *Listing) OfPool(pool string) []*Summary { return l.byPool[pool] }

// Predates reports whether the listing may have been taken before an event whose time was stored in whole seconds.
func (l *Listing) Predates(stored time.Time) bool { return stored.Add(time.Second).After(l.TakenAt) }
